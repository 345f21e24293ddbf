"""Reading history from a real Prometheus, which is filled beforehand with promtool."""

import time

import httpx
import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.derivation import with_derived_readings
from collective_services.tools.replay.io.prometheus import read_range
from collective_services.tools.replay.options import PrometheusOptions
from collective_services.tools.replay.recording import RecordingError
from tests.harness.programs import Programs, run
from tests.harness.sensor import wire
from tests.harness.system import COLLECTIVE, free_ports, wait_for

# More than the 11,000 points that one range query may give.
TIMES = int(time.time()) - 13_000 + np.arange(12_000)
HEAT = np.random.default_rng(0).normal(60, 0.5, len(TIMES)) + 30 * (TIMES[11_500] == TIMES)
ROOM = "pumps/host:9100"


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_ports()}"
    counts = 10 * np.arange(len(TIMES))
    metrics = {"heat": HEAT, "litres_total": counts, "wait_sum": counts / 4, "wait_count": counts}
    samples = (
        f'{name}{{job="pumps",instance="host:9100"}} {value} {ts}\n'
        for name, values in metrics.items()
        for ts, value in zip(TIMES, values, strict=True)
    )
    (folder / "history").write_text("".join(samples) + "# EOF\n")
    (folder / "empty.yml").touch()
    run("promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "data", cwd=folder)
    with Programs(folder) as programs:
        options = [f"--config.file={folder}/empty.yml", f"--storage.tsdb.path={folder}/data"]
        options += ["--web.enable-remote-write-receiver", "--enable-feature=native-histograms"]
        options.append("--query.max-samples=20000")
        programs.start("server", "prometheus", *options, f"--web.listen-address={address}")
        wait_for(lambda: httpx.get(f"http://{address}/-/ready").is_success)
        yield f"http://{address}"


def read(url, query, **options):
    recording = read_range(PrometheusOptions(url, query, **options), Settings(), "", "UTC")
    whole = Frame.concat(list(with_derived_readings(recording.frames)))
    assert (np.diff(whole.ts) >= 0).all()
    paths = (name.replace("\x1f", "/") for name in whole.names)
    return {
        path: whole.select(whole.series == index)
        for index, path in enumerate(paths)
        if index in whole.series
    }


def test_every_raw_sample_comes_once_under_its_remote_write_name(prometheus):
    series = read(prometheus, '{job="pumps"}', start=str(TIMES[0] - 600))
    assert series.keys() == {
        f"{ROOM}/{n}" for n in ("heat", "litres_total", "wait_count", "wait_mean")
    }
    assert np.array_equal(series[f"{ROOM}/heat"].ts, TIMES)
    assert np.array_equal(series[f"{ROOM}/heat"].value, HEAT)
    assert set(series[f"{ROOM}/litres_total"].row_kind) == {RowKind.COUNTER}
    assert set(series[f"{ROOM}/wait_mean"].value) == {0.25}


def test_an_expression_is_paged_under_the_point_limit(prometheus):
    with pytest.raises(RecordingError, match="--step"):
        read(prometheus, "2 * heat")
    series = read(prometheus, "2 * heat", start=str(TIMES[0]), end=str(TIMES[-1]), step="1s")
    assert np.array_equal(series[f"{ROOM}/value"].value, 2 * HEAT)


def test_a_start_long_before_the_data_asks_for_no_more_than_the_server_gives(prometheus):
    series = read(prometheus, '{job="pumps"}', start="30d")
    assert np.array_equal(series[f"{ROOM}/heat"].ts, TIMES)


def test_native_histograms_that_the_server_took_come_back_as_latency(prometheus):
    labels = wire.label_fields({"__name__": "rpc_duration_seconds", "job": "api", "instance": "a"})
    for number in range(1, 5):
        histogram = wire.native_histogram(int(time.time()) - 100 + 10 * number, 1000 * number)
        body = wire.write_request(wire.field(1, labels + wire.field(4, histogram)))
        httpx.post(f"{prometheus}/api/v1/write", content=body).raise_for_status()
    series = read(prometheus, "rpc_duration_seconds", start="10m")
    room = "api/workload=api/rpc_duration_seconds"
    assert series[f"{room}/latency_p50"].value == pytest.approx([1 / 16] * 3, rel=0.1)
    assert series[f"{room}/latency_p99"].value == pytest.approx([1] * 3, rel=0.1)


def test_errors_name_their_cause(prometheus):
    with pytest.raises(RecordingError, match="no readings"):
        read(prometheus, "absent_metric")
    with pytest.raises(RecordingError, match="not the API"):
        read(f"{prometheus}/elsewhere", "heat")


def test_replay_and_publish_find_the_spike(prometheus, shared_system):
    source = ["--prometheus", prometheus, "--query", '{job="pumps"}']
    assert f'"actual":{HEAT[11_500]}' in run(
        *COLLECTIVE, "replay", *source, "--gaps", "/dev/stdout"
    )
    assert shared_system.collective("publish", *source).returncode == 0
    wait_for(
        lambda: any(
            (gap["room"], gap["actual"]) == (ROOM, HEAT[11_500])
            for gap in shared_system.stored("GAPS")
        )
    )
