"""Where people read alerts, all on loopback: a real SMTP server, and stand-ins for the rest.

A stand-in answers 400 to a body that the service's documentation does not allow. Each has
`apprise_url`, and `messages`: a (title, text) for everything that it has taken.
"""

import datetime as dt
import email
import email.policy
import os
import re
import ssl
import sys

from aiosmtpd.controller import Controller
from apprise.plugins import jira, opsgenie, pagerduty, slack
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.harness.programs import run
from tests.harness.receiver import Receiver
from tests.harness.system import free_ports


class Mailbox:
    def __init__(self):
        self.mails, port = [], free_ports()
        self.apprise_url = (
            f"mailto://127.0.0.1:{port}?from=collective@example.com&to=ops@example.com"
        )
        self._server = Controller(self, "127.0.0.1", port, server_hostname="localhost")

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @property
    def messages(self):
        return [(mail["Subject"], mail.get_body(("plain",)).get_content()) for mail in self.mails]


class StandIn(Receiver):
    def status_for(self, body):
        try:
            self.read(body)
        except (AssertionError, LookupError):
            return 400
        return self.status

    @property
    def messages(self):
        return [self.read(body) for _, _, body in self.posts]


class Slack(StandIn):
    """An incoming webhook. Apprise's address for Slack is fixed, so it is replaced."""

    reply = b"ok"
    apprise_url = "slack://T000000000/B000000000/s3cretS3cretS3cretS3cret"

    def __init__(self, monkeypatch):
        super().__init__()
        monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"{self.url}/services")

    def variables(self, folder):
        """For other processes: Python then makes the same replacement as it starts."""
        (folder / "sitecustomize.py").write_text(
            "from apprise.plugins.slack import NotifySlack\n"
            f"NotifySlack.webhook_url = '{self.url}/services'\n"
        )
        paths = filter(None, (str(folder), os.environ.get("PYTHONPATH")))
        variables = {"PYTHONPATH": os.pathsep.join(paths)}
        script = "import apprise.plugins.slack as s; print(s.NotifySlack.webhook_url)"
        assert run(sys.executable, "-c", script, env=os.environ | variables).startswith(self.url)
        return variables

    def read(self, body):
        [attachment] = body["attachments"]
        texts = attachment["title"], attachment["text"]
        assert all(isinstance(text, str) and 0 < len(text) <= 40_000 for text in texts)
        # These three are control characters, and only ever appear as entities in text.
        assert not any(re.search(r"[<>]|&(?!amp;|lt;|gt;)", text) for text in texts)
        assert re.fullmatch(r"#[0-9A-Fa-f]{6}", attachment["color"])
        return texts


class Teams(StandIn):
    """A workflow's trigger, which takes an Adaptive Card over TLS."""

    def __init__(self, folder):
        self._tls = _self_signed(folder / "teams.pem")
        super().__init__()
        self.apprise_url = f"workflows://127.0.0.1:{self.server_port}/0a1b2c/s3cret?verify=no"

    def get_request(self):
        connection, address = super().get_request()
        return self._tls.wrap_socket(connection, server_side=True), address

    def read(self, body):
        [attachment] = body["attachments"]
        card = attachment["content"]
        assert body["type"] == "message"
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        assert card["type"] == "AdaptiveCard" and re.fullmatch(r"1\.[0-5]", card["version"])
        assert not card["msteams"].get("entities")  # mentions
        assert all(block["type"] == "TextBlock" for block in card["body"])
        title, text = (block["text"] for block in card["body"])
        return title, text


class Ntfy(StandIn):
    """Publishing as JSON, to the server's root."""

    reply = b"{}"

    def __init__(self):
        super().__init__()
        self.apprise_url = f"ntfy://127.0.0.1:{self.server_port}/s3cret-topic?mode=private"

    def read(self, body):
        assert re.fullmatch(r"[-_A-Za-z0-9]{1,64}", body["topic"])
        assert len(body["message"].encode()) <= 4096
        return body["title"], body["message"]


class PagerDuty(StandIn):
    """The Events API, version 2. Its messages are (action, dedup key)."""

    apprise_url = "pagerduty://s3cretRoutingKey@s3cretApiKey"

    def __init__(self, monkeypatch):
        super().__init__()
        for region in list(pagerduty.PAGERDUTY_API_LOOKUP):
            monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, f"{self.url}/v2/enqueue")

    def read(self, body):
        assert body["routing_key"] and 0 < len(body["dedup_key"]) <= 255
        if body["event_action"] != "resolve":
            payload = body["payload"]
            assert 0 < len(payload["summary"]) <= 1024 and payload["source"]
            assert payload["severity"] in ("critical", "error", "warning", "info")
        return body["event_action"], body["dedup_key"]


class Opsgenie(Receiver):
    """The Alert API, which Jira Service Management shares. `scheme` names either."""

    reply = b'{"requestId": "43a29c5c"}'

    def __init__(self, monkeypatch, scheme):
        super().__init__()
        self.apprise_url = f"{scheme}://s3cretApiKey"
        for urls in (opsgenie.OPSGENIE_API_LOOKUP, jira.JIRA_API_LOOKUP):
            for region in list(urls):
                monkeypatch.setitem(urls, region, f"{self.url}/v2/alerts")


def _self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), dt.datetime.now(dt.UTC)
    name = x509.Name.from_rfc4514_string("CN=127.0.0.1")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + dt.timedelta(1))
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
        + builder.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context
