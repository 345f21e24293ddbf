"""A real system with two subtrees, each with something of every kind, and users of every role."""

import time

from collective_ai.runtime.names import subject_of
from collective_ai.runtime.settings.users import token_digest
from tests.harness.system import System, wait_for

ADMIN = "clé-of-the-admin"
# The one name begins with the other, which must not make it a part of it.
OWN, HIDDEN = "plant/open", "plant/open-hidden"
ROLES = ("read", "operate", "ingest", "admin")
USERS = {f"{role}-{scope}": (role, scope) for role in ROLES for scope in ("all", "own")}
CONFIG = f"""
[http]
token = "{ADMIN}"
user_header = "X-User"
trusted_proxies = ["127.0.0.2"]
[rooms.plant]
invalid_values = [500]
labels = {{ site = "north" }}
[rooms."plant.open.pump"]
name = "Feed pump"
[rooms."plant.open-hidden.pump"]
name = "Feed pump, hidden"
labels = {{ team = "hidden" }}
[[users]]
name = "*"
role = "read"
room = "{OWN}"
""" + "".join(
    f'[[users]]\nname = "{name}"\nrole = "{role}"\nroom = "{OWN * (scope == "own")}"\n'
    f'token_sha256 = "{token_digest(name.encode())}"\n'
    for name, (role, scope) in USERS.items()
)


def as_user(name):
    return {"Authorization": f"Bearer {name}".encode()}


class Site(System):
    def __init__(self, folder):
        super().__init__(folder, "--no-refit", config=CONFIG)

    def start(self):
        self.http.headers.update(as_user(ADMIN))
        super().start()

    def call(self, user, method, path, **options):
        return self.http.request(method, path, headers=as_user(user), **options)

    def incident_in(self, room):
        found = self.get("/incidents")["incidents"]
        return next((each["incident_id"] for each in found if each["room"] == room), None)

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def send(self, room, payload, root="readings"):
        self.publish([(f"{root}.{subject_of(room)}", payload)])

    def fill(self):
        """Each subtree has an incident of its own, and one more spans both."""
        now = time.time()
        faults = [(OWN, "fan", 500), (HIDDEN, "fan", 501), (OWN, "pump", 250), (HIDDEN, "pump", 0)]
        for count, (room, machine, age) in enumerate(faults, 1):
            event_type = "speed" if machine == "fan" else "heat"
            self.send(
                f"{room}/{machine}", {"event_type": event_type, "value": 500, "ts": now - age}
            )
            self.wait_for_readings(count)
        for room, comment in (("plant", HIDDEN), (f"{OWN}/pump", OWN), (f"{HIDDEN}/pump", HIDDEN)):
            self.discuss(self.incident_in(room), comment)
        self.post("/silences", room="plant", duration_seconds=3600, comment=HIDDEN)
        for room in (OWN, HIDDEN):
            self.furnish(room, "pump")

    def discuss(self, incident_id, text):
        self.post("/council", incident_id=incident_id, publish=True)
        self.post(f"/incidents/{incident_id}/acknowledge", comment=text)
        self.post(f"/incidents/{incident_id}/notes", text=text)

    def furnish(self, subtree, machine):
        """A machine with readings, a refusal, predictions, a change event and a tuning."""
        room, now = f"{subtree}/{machine}", time.time()
        said = {"event_type": "flow", "predicted_value": 1, "confidence": 0.9, "page": False}
        names = (f"of {subtree}", "of both")
        self.send(
            room,
            [said | {"predictor": each, "horizon_seconds": 9e3} for each in names],
            "predictions",
        )
        self.send(room, b"{oops")
        self.send(room, [{"flow": 2 + row % 2, "ts": now + row / 100} for row in range(3)])
        self.post("/events", room=room, text=f"work in {room}")
        self.post("/tunings", room=room, sensitivity=2)
        wait_for(lambda: self.get("/predictors/of both", room=room)["settled"] == 3)
        wait_for(lambda: self.get("/series/readings", room=room, event_type="flow")["readings"])
        wait_for(lambda: subject_of(room) in str(self.get("/status")["refusals"]))

    def routes(self):
        paths = self.get("/openapi.json")["paths"]
        return [
            (method.upper(), path.removeprefix("/api/v1"), operation)
            for path, methods in paths.items()
            for method, operation in methods.items()
        ]

    def values_for(self, room):
        action = {"room": room, "duration_seconds": 1, "starts": "2999-01-01T00:00Z"}
        return {
            "room": f"{room}/pump",
            "event_type": "flow",
            "incident_id": self.incident_in(f"{room}/pump"),
            "action": "acknowledge",
            "action_id": self.http.post("/silences", json=action).json()["action_id"],
            "since": "2020-01-01T00:00:00Z",
            "wait_seconds": 0,
            "predictor": f"of {room}",
        }
