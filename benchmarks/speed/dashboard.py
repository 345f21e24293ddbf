"""How long each page of the dashboard takes to draw, with 100,000 series and 250 faulty rooms.

    python -m benchmarks.speed.dashboard

It needs Chromium and Linux. CPU time is that of the services, NATS and the browser together.
"""

import os
import shutil
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from tests.harness.system import System, wait_for

SITES, HOSTS, METRICS, FAULTY, LOADS = 250, 20, 20, 250, 3
CHART_READINGS = 600
CONFIG = '[rooms.">"]\ninvalid_values = [-1]\nsilent_after_seconds = "never"\n'
# From the change of address until no part is loading, and a frame has been drawn.
DRAW = """async (hash) => {
    const frame = () => new Promise(requestAnimationFrame), started = performance.now();
    const changed = new Promise((resolve) => addEventListener("hashchange", resolve, {once: true}));
    location.hash = hash;
    await changed;
    const main = document.querySelector("main");
    const changes = {childList: true, characterData: true, subtree: true};
    await new Promise((resolve) => {
        const check = () => main.textContent.includes("Loading…") || resolve();
        new MutationObserver(check).observe(main, changes);
        check();
    });
    await frame();
    return [performance.now() - started, main.querySelector("[role=alert]")?.textContent];
}"""


def fill(system: System) -> None:
    rooms = [f"readings.site{site}.host{host}" for host in range(HOSTS) for site in range(SITES)]
    now, calm = time.time(), {f"metric{number}": 1 for number in range(METRICS)}
    past = [{"metric0": 20 + n * 7 % 10, "ts": now - 10 * n} for n in range(CHART_READINGS, 0, -1)]
    system.publish([(rooms[0], [*past, {"metric0": 900, "ts": now - 1}])])
    system.publish((room, {**calm, "metric0": 900}) for room in rooms)
    system.publish((room, {f"metric{n % METRICS}": -1}) for n, room in enumerate(rooms[-FAULTY:]))
    wait_for(lambda: system.get("/series", limit=1)["total"] == len(rooms) * METRICS, 300)
    wait_for(lambda: system.get("/gaps", limit=1)["total"] > FAULTY)
    system.http.post("/silences", json={"room": "site1", "duration_seconds": 3600})
    system.http.post("/council", json={"publish": True})


def cpu_ms(pid: int) -> float:
    """Of a process's threads and of all its descendants."""
    total = 0.0
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with suppress(OSError):
            total += int((task / "schedstat").read_text().split()[0]) / 1e6
            total += sum(cpu_ms(int(child)) for child in (task / "children").read_text().split())
    return total


def load(page: Page, system: System, address: str) -> tuple[float, float, float]:
    """Wall time, and the CPU time of the system and of the browser, in milliseconds."""
    page.evaluate(DRAW, "#/none")
    server, both = cpu_ms(system.process.pid), cpu_ms(os.getpid())
    own = time.process_time()
    wall, problem = page.evaluate(DRAW, f"#/{address}")
    assert not problem, problem
    server = cpu_ms(system.process.pid) - server
    both = cpu_ms(os.getpid()) - both - 1000 * (time.process_time() - own)
    return wall, server, both - server


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, System(Path(folder), config=CONFIG) as system:
        fill(system)
        series = {"room": "site0/host0", "event_type": "metric0"}
        incident = system.get("/incidents", **series)["incidents"][0]["incident_id"]
        addresses = ["", "rooms", "rooms?room=site1", "incidents", f"incidents/{incident}", "gaps"]
        addresses += ["series?room=site0/host0&event_type=metric0", "search?q=host19+metric1"]
        addresses += ["silences", "history", "predictors", "lounge", "peers", "audit", "health"]
        print(f"{system.get('/queue')['total']} open incidents; medians of {LOADS} loads, in ms")
        print("  wall  system CPU  browser CPU")
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(system.url)
            page.get_by_text("Focus queue").wait_for()
            for address in addresses:
                loads = [load(page, system, address) for _ in range(LOADS)]
                wall, server, browser = map(statistics.median, zip(*loads, strict=True))
                print(f"{wall:6.0f} {server:11.0f} {browser:12.0f}  #/{address}", flush=True)


if __name__ == "__main__":
    main()
