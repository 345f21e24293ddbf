"""pysparkplug, a Sparkplug B client that is not ours, into the MQTT listener of `collective up`."""

import random
import socket

import pysparkplug as psp

from tests.harness.system import System, free_ports, wait_for

ROOM = "Plant/edge.1"


def now_ms():
    return psp.get_current_timestamp()


def metric(name, value, datatype=psp.DataType.FLOAT, alias=None, ts=None):
    return psp.Metric(ts or now_ms(), name, datatype, value=value, alias=alias)


def connected_node(port, client, commands, born_ms=None):
    node = psp.EdgeNode(
        "Plant",
        "edge.1",
        [metric("Cabinet/Offset", -7, psp.DataType.INT16, alias=1)],
        client,
        lambda _, message: commands.append(message),
    )
    node.register(psp.Device("pump", [metric("Bearing/Temp", 50.0, alias=2, ts=born_ms)]))
    node.connect("127.0.0.1", port=port)
    return node


def send_by_alias(client, node, metrics):
    """Its `update_device` insists on names, which the specification forbids beside aliases."""
    topic = psp.Topic("Plant", psp.MessageType.DDATA, "edge.1", "pump")
    data = psp.DData(now_ms(), node._seq, tuple(metrics))
    client.publish(psp.Message(topic, data, psp.QoS.AT_MOST_ONCE, False))


def test_birth_data_death_and_rebirth(tmp_path):
    port, rng, commands, client = free_ports(), random.Random(0), [], psp.Client()
    rooms = """[rooms."Plant.*.pump.Bearing.Temp"]\nname = "Bearing"\nunit = "K"\nscale = 2"""
    rooms += '\noff_when = { field = "power", equals = false }'
    with System(tmp_path, config=f"sensor.mqtt_port = {port}\n{rooms}") as system:

        def deaths():
            return system.get("/incidents", room=ROOM, event_type="sparkplug_session")["incidents"]

        start = now_ms() - 300_000
        node = connected_node(port, client, commands, start)
        system.wait_for_readings(4, 30)
        values = [*(rng.gauss(50, 1) for _ in range(200)), 500]
        readings = (metric(None, v, alias=2, ts=start + 1000 * n) for n, v in enumerate(values, 1))
        for reading in readings:
            send_by_alias(client, node, [reading])
        (gap,) = wait_for(lambda: system.get("/gaps", kind="deviation")["gaps"], 30)
        assert (gap["room"], gap["event_type"], gap["actual"]) == (
            f"{ROOM}/pump/Bearing",
            "Temp",
            500,
        )
        send_by_alias(client, node, [metric(None, 50.0, alias=2)])

        offset = {"room": f"{ROOM}/Cabinet", "event_type": "Offset"}
        assert wait_for(lambda: system.get("/series/history", **offset)["actual"]) == [-7]
        shown = system.get("/series/history", room=gap["room"], event_type="Temp")
        assert (shown["name"], shown["unit"], shown["actual"][0]) == ("Bearing", "K", 100)

        wait_for(lambda: "has no series 'power'" in str(system.get("/status")["warnings"]), 30)

        assert commands == []
        send_by_alias(client, node, [metric(None, 1.0, alias=99)])
        ((request,),) = (each.payload.metrics for each in wait_for(lambda: commands, 30))
        assert (request.name, request.value) == ("Node Control/Rebirth", True)

        # After a bridge's will, every node is asked whether it is still there.
        client._client.publish("collective/bridge", "0")
        wait_for(lambda: len(commands) > 1, 30)
        send_by_alias(client, node, [metric(None, 50.0, alias=2)])

        # The connection breaks, so it is the server that sends the death.
        client._client.reconnect_delay_set(3, 3)
        client._client.socket().shutdown(socket.SHUT_RDWR)
        (death,) = wait_for(lambda: [each for each in deaths() if each["paged"]], 30)
        assert (death["room"], death["member_count"]) == (ROOM, 1)
        wait_for(lambda: deaths()[0]["outcome"] == "recovered", 30)
        assert len(deaths()) == 1

        node.disconnect()
        wait_for(lambda: deaths()[0]["state"] == "open" and deaths()[0]["paged"], 30)
        assert {each["event_type"] for each in system.get("/gaps", kind="silent")["gaps"]} == {
            "sparkplug_session"
        }
