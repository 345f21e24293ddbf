"""Follows a page of the manual as a reader would, with real programs at addresses of our own."""

import random
import re
import shutil
import sys
import textwrap
import time
from datetime import UTC, datetime

import duckdb
import httpx

from tests.external.alertmanager import start_alertmanager
from tests.harness.focus.services import Mailbox
from tests.harness.manual import examples
from tests.harness.programs import run
from tests.harness.receiver import Receiver
from tests.harness.senders import NodeExporter, Prometheus
from tests.harness.system import System, free_ports, variables_for, wait_for, wait_for_port

LANGUAGES = ("sh", "python", "promql", "csv", "text")
SRE, PLANT, AGENTS = (f"docs/start/{name}.md" for name in ("sre", "plant", "agents"))
INCIDENT_ID, PEER_KEY = "81cb7d6b3d170cc7", "3b6a27bc…"
# The system is this command, with the settings of the first pages. It runs once for all of them.
UP = re.compile(r"^collective up( --config collective\.toml)?( +#.*)?$", re.M)
# These would act beyond the test's own folder and programs.
OUTWARD = re.compile(r"\b(docker|helm|kubectl|pip|git|make) ")
WITH_CLIENT = """
import asyncio, collective_ai

async def main():
    async with collective_ai.connect() as client:
{}
asyncio.run(main())
"""


def write_readers_files(folder):
    """`pump.csv` and `history/`: a pump's last ten hours, at the end of which its flow is off."""
    noise, now = random.Random(1), time.time()
    lines = ["timestamp,flow,level"]
    for minutes_ago in range(600, 0, -1):
        flow = noise.gauss(42 if minutes_ago > 30 else 20, 0.5)
        when = datetime.fromtimestamp(now - 60 * minutes_ago, UTC).isoformat(timespec="seconds")
        lines.append(f"{when},{flow:.2f},{noise.gauss(3, 0.1):.2f}")
    (folder / "history").mkdir(parents=True)
    (folder / "pump.csv").write_text("\n".join(lines))
    duckdb.read_csv(folder / "pump.csv").write_parquet(str(folder / "history/pump.parquet"))
    (folder / ".curlrc").write_text("fail-with-body\n")


class Reader:
    def __init__(self, programs):
        self._folder, start = programs.folder, programs.enter_context
        self.mail, self.routed = start(Mailbox()), start(Receiver())
        alertmanager, mqtt, prometheus = (first := free_ports(3)), first + 1, first + 2
        self._prometheus_url = f"http://127.0.0.1:{prometheus}"
        self._ours = {
            ":9093": f":{alertmanager}",
            ":9090": f":{prometheus}",
            "mqtt_port = 1883": f"mqtt_port = {mqtt}",
            "mosquitto_pub": f"mosquitto_pub -h 127.0.0.1 -p {mqtt}",
            # A reader's server is at the default address, so no variable names it.
            "collective restore": "env -u COLLECTIVE_NATS__URL collective restore",
            "mailto://mail.example.com:25": self.mail.apprise_url.partition("?")[0],
            PEER_KEY: "3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29",
        }
        start_alertmanager(programs, f"127.0.0.1:{alertmanager}", self.routed.url)
        settings = [each.code for page in (SRE, PLANT) for each in examples("toml", page=page)]
        self.system = start(System(self._folder, config=self._localised("".join(settings))))
        self._ours |= {":8470": f":{self.system.port}", ":8471": f":{self.system.port + 1}"}

        self.target = start(NodeExporter(self._folder))
        (remote_write,) = examples("yaml", page=SRE)
        sensor_url = re.search(r"url: (.*)/api/v1/write\n", self._localised(remote_write.code))[1]
        start(Prometheus(self._folder, self.target.address, sensor_url, 1, port=prometheus))
        wait_for_port(alertmanager)
        self._ours[INCIDENT_ID] = self._publish_history()
        wait_for(lambda: self.system.get("/series", q="node_load1")["total"])

    def _publish_history(self):
        """Gives the id of the incident in it."""
        write_readers_files(files := self._folder / "files")
        shutil.copy(self.system.config, files)
        self.system.collective("publish", files / "pump.csv", "--room", "plant1/pump")
        queue = wait_for(lambda: self.system.get("/queue", room="plant1/pump")["incidents"])
        return queue[0]["incident_id"]

    def _localised(self, code):
        return re.sub("|".join(map(re.escape, self._ours)), lambda it: self._ours[it[0]], code)

    def follow(self, page, before=None):
        """Runs a page's examples in order, in a folder of its own, and gives what they printed.

        `before` has what the page's prose asks for, by the start of the example that follows.
        """
        folder = shutil.copytree(self._folder / "files", self._folder / "pages" / page)
        printed = ""
        for example in examples(*LANGUAGES, page=page):
            for start, act in (before or {}).items():
                if example.code.startswith(start):
                    act()
            if example.language == "text":
                self._wait_to_see(example.code, printed)
            elif not example.needs:
                printed += self._run(example.language, self._localised(example.code), folder)
        return printed

    def _run(self, language, code, folder):
        match language:
            case "promql":
                answer = httpx.get(f"{self._prometheus_url}/api/v1/query", params={"query": code})
                return answer.raise_for_status().text
            case "csv":
                (folder / "example.csv").write_text(code)
                command = ["collective", "replay", "example.csv"]
            case "python":
                if "client." in code and "connect(" not in code:
                    code = WITH_CLIENT.format(textwrap.indent(code, " " * 8))
                command = [sys.executable, "-c", code]
            case "sh":
                assert not OUTWARD.search(code), "mark this example, as in `sh needs-docker`"
                command = ["bash", "-e", "-o", "pipefail", "-c", UP.sub("", code)]
        variables = variables_for({"http__port": self.system.port})
        variables |= {"COLLECTIVE_NATS__URL": self.system.nats_url, "CURL_HOME": str(folder)}
        print(code)
        print(output := run(*command, cwd=folder, env=variables | {"COLUMNS": "200"}, timeout=300))
        return output

    def _wait_to_see(self, text, printed):
        """Each line of it, on the terminal or in a mail. `…` stands for anything."""
        for line in text.splitlines():
            pattern = re.compile(".*".join(map(re.escape, line.split("…"))))

            def is_seen(pattern=pattern):
                return pattern.search("\n".join([printed, *map("\n".join, self.mail.messages)]))

            wait_for(is_seen, 60, line)
