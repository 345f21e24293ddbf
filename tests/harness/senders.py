"""Debian's Prometheus, node exporter and Mosquitto, on ports and folders of their own."""

import json

from tests.harness.system import Process, free_ports, wait_for_port


class NodeExporter(Process):
    def __init__(self, folder):
        self.address = f"127.0.0.1:{(port := free_ports())}"
        command = ["prometheus-node-exporter", f"--web.listen-address={self.address}"]
        super().__init__(command, folder / "node-exporter.log")
        wait_for_port(port)


class Prometheus(Process):
    """Scrapes one node exporter and writes to a sensor. Debian's own file scrapes every 15 s.

    Given a `targets_file`, it also scrapes itself and what that file lists.
    """

    def __init__(self, folder, target, sensor_url, scrape_seconds=15, targets_file=None, port=None):
        address = f"127.0.0.1:{port or free_ports()}"
        jobs = [{"job_name": "node", "static_configs": [{"targets": [target]}]}]
        if targets_file:
            jobs.append({"job_name": "prometheus", "static_configs": [{"targets": [address]}]})
            jobs.append({"job_name": "pods", "file_sd_configs": [{"files": [str(targets_file)]}]})
        config = folder / "prometheus.yml"
        config.write_text(
            f"global: {{scrape_interval: {scrape_seconds}s}}\n"
            f"scrape_configs: {json.dumps(jobs)}\n"
            f"remote_write: [{{url: '{sensor_url}/api/v1/write'}}]\n"
        )
        flags = [f"--config.file={config}", f"--storage.tsdb.path={folder / 'tsdb'}"]
        flags += [f"--web.listen-address={address}", "--web.enable-remote-write-receiver"]
        super().__init__(["prometheus", *flags], folder / "prometheus.log")


class Mosquitto(Process):
    def __init__(self, folder, more_config):
        self.port = free_ports()
        config = folder / "mosquitto.conf"
        config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more_config}")
        super().__init__(["/usr/sbin/mosquitto", "-c", config], folder / "mosquitto.log")
        wait_for_port(self.port)
