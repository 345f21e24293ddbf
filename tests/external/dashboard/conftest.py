import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.external.dashboard.driving import ADMIN, Site, signed_in

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def system(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("dashboard")) as system:
        yield system


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="package")
def context(browser, system):
    """Its zone is no room's, and its clocks go back on 2025-10-26 at 03:00."""
    with browser.new_context(base_url=system.url, timezone_id="Europe/Berlin") as context:
        yield context


@pytest.fixture
def page(context):
    """Fails its test on a script error, a breach of the policy, or a request to another host."""
    faults = []
    with context.new_page() as page:
        page.set_extra_http_headers(signed_in(ADMIN))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda asked: "127.0.0.1" in asked.url or faults.append(asked))
        yield page
    assert faults == []
