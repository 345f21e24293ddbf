"""The manual's examples run as they are written, apart from their addresses and ids."""

import json

import pytest

from tests.external.reader import AGENTS, LANGUAGES, PLANT, SRE, Reader
from tests.harness.manual import examples
from tests.harness.system import wait_for

OTHER_PAGES = {each.page for each in examples(*LANGUAGES) if not each.needs} - {SRE, PLANT, AGENTS}


@pytest.fixture(scope="module")
def reader(programs):
    return Reader(programs)


def test_an_sre_is_paged_once_for_a_target_that_is_down(reader):
    def alerts():
        sent = [alert for body in reader.routed.bodies("/notify") for alert in body["alerts"]]
        return [each for each in sent if "is down" in each["annotations"]["summary"]]

    def stop_the_target():
        reader.target.stop()
        wait_for(alerts, 60)

    printed = reader.follow(
        SRE, before={"collective focus": stop_the_target, "collective replay": reader.target.start}
    )
    assert reader.target.address in printed
    (incident_id,) = {each["labels"]["incident_id"] for each in alerts()}
    labels = {"alertname": "CollectiveIncident", "job": "node", "instance": reader.target.address}
    assert labels.items() <= alerts()[0]["labels"].items()
    wait_for(lambda: reader.system.get(f"/incidents/{incident_id}")["outcome"] == "recovered", 60)


def test_a_plant_engineer_is_mailed_about_a_warm_bearing(reader):
    reader.follow(PLANT)
    assert any("Bearing temperature read 75" in title for title, _ in reader.mail.messages)


def test_an_agents_miss_pages_and_its_messages_have_the_fields_shown(reader):
    assert "shop/orders" in reader.follow(AGENTS)
    for page, stream in [("docs/gaps.md", "GAPS"), ("docs/predictions.md", "OUTCOMES")]:
        (shown,) = examples("json", page=page)
        (message,) = reader.system.stored(stream, f"{stream.lower()}.shop.>")
        assert json.loads(shown.code).keys() <= message.keys()


@pytest.mark.parametrize("page", sorted(OTHER_PAGES))
def test_a_pages_examples_run(reader, page):
    reader.follow(page)
