"""The shared system, and the steps that many browser tests take."""

import base64
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from playwright.sync_api import expect

from collective_ai.runtime.names import subject_of
from collective_ai.runtime.settings.deployment import bearer
from collective_ai.runtime.settings.users import token_digest
from tests.harness.system import System, wait_for

MARKUP = "<img src=x onerror=alert(1)><b>&amp;#?"
ROWS = 600
ADMIN = "clé"
# Each one's token is its name.
USERS = {"rita": ("read", "own"), "omar": ("operate", "")}
CONFIG = f"""
[http]
token = "{ADMIN}"
[rooms.tokyo]
timezone = "Asia/Tokyo"
labels = {{ team = "Öfen" }}
[rooms.invalid]
invalid_values = [500]
[rooms.meter]
upper_limit = 9000
[rooms.mute]
silent_after_seconds = 1
""" + "".join(
    f'[[users]]\nname = "{name}"\nrole = "{role}"\nroom = "{room}"\n'
    f'token_sha256 = "{token_digest(name.encode())}"\n'
    for name, (role, room) in USERS.items()
)


class Site(System):
    def __init__(self, folder):
        super().__init__(folder, config=CONFIG)

    def start(self):
        self.http.headers.update(bearer(ADMIN))
        super().start()

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    @contextmanager
    def paused(self, service):
        (pid,) = [
            each["pid"] for each in self.get("/status")["services"] if each["name"] == service
        ]
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)


def signed_in(token):
    return {"Authorization": f"Basic {base64.b64encode(f'anyone:{token}'.encode()).decode()}"}


def publish(system, room, payload, root="readings"):
    publish_all(system, {room: payload}, root)


def publish_all(system, payloads, root="readings"):
    messages = [(f"{root}.{subject_of(room)}", payload) for room, payload in payloads.items()]
    with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop
        thread.submit(system.publish, messages).result()


def calm(rows=ROWS):
    return [20 + row * 7 % 10 / 10 for row in range(rows)]


def minutes(values, event_type="heat", end=None, **more):
    """A reading a minute, the last of them a minute before `end`."""
    start = (end or int(time.time())) - 60 * len(values)
    return [
        {"event_type": event_type, "value": value, "ts": start + 60 * row, **more}
        for row, value in enumerate(values)
    ]


def incident_in(system, room, **filters):
    found = wait_for(lambda: system.get("/incidents", room=room, **filters)["incidents"])
    return found[0]["incident_id"]


def break_down(system, room, event_type="heat", unit="°C"):
    """Ten calm hours up to now, of which the last minutes are far off."""
    values = calm(ROWS - 5) + [70 + each for each in calm(5)]
    publish(system, room, minutes(values, event_type, unit=unit))
    return incident_in(system, room)


def open_series(page, system, room, event_type="heat", more=""):
    wait_for(lambda: system.get("/series", room=room, q=event_type)["total"])
    page.goto(f"/#/series?room={room}&event_type={event_type}{more}")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def fill(page, label, within=None, **answers):
    """Open an action's dialog, and fill it in."""
    (within or page).get_by_role("button", name=label).first.click()
    dialog = page.get_by_role("dialog")
    for name, answer in answers.items():
        field = dialog.locator(f"[name={name}]")
        is_select = field.evaluate("field => field.matches('select')")
        (field.select_option if is_select else field.fill)(answer)
    return dialog


def act(page, label, within=None, **answers):
    dialog = fill(page, label, within, **answers)
    dialog.get_by_role("button", name=label).click()
    expect(dialog).to_have_count(0)


def charted(page, label):
    """The points of the chart's line whose label begins so, as {time: value}."""
    points = page.wait_for_function(
        """label => {
            const plot = document.querySelector(".chart")?.plot;
            const at = plot?.series.findIndex((each) => each.label.startsWith(label));
            return at > 0 && plot.data[0].map((ts, row) => [ts, plot.data[at][row] ?? null]);
        }""",
        arg=label,
    ).json_value()
    return {ts: value for ts, value in points if value is not None}


def marked(page, mark):
    """Where a mark is on the screen, read back through the chart's axes."""
    return page.wait_for_function(
        """mark => {
            const plot = document.querySelector(".chart")?.plot;
            const box = plot?.over.querySelector(mark)?.getBoundingClientRect();
            if (!box) return null;
            const { left, top } = plot.over.getBoundingClientRect();
            return {
                since: plot.posToVal(box.left - left, "x"),
                until: plot.posToVal(box.right - left, "x"),
                upper: plot.posToVal(box.top - top, "y"),
                lower: plot.posToVal(box.bottom - top, "y"),
                pixel: plot.posToVal(0, "y") - plot.posToVal(1, "y"),
            };
        }""",
        arg=mark,
    ).json_value()
