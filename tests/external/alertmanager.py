"""A real Alertmanager for a test."""

ROUTE = """
route: {{receiver: test, group_by: [incident_id], group_wait: {wait}s, group_interval: 1s}}
receivers:
  - name: test
    webhook_configs: [{{url: "{url}/notify", send_resolved: true}}]
"""


def start_alertmanager(programs, address, receiver_url, group_wait_seconds=0):
    route = ROUTE.format(url=receiver_url, wait=group_wait_seconds)
    (config := programs.folder / "alertmanager.yml").write_text(route)
    programs.start(
        "alertmanager",
        "prometheus-alertmanager",
        f"--config.file={config}",
        f"--storage.path={programs.folder / 'alerts'}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    )
