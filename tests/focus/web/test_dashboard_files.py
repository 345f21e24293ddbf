"""How the dashboard's files are served. tests/external/dashboard has them in a browser."""

import hashlib
import posixpath
import re

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from collective_services.focus.web.routes.dashboard import FOLDER, site


@pytest.fixture(scope="module")
def client():
    app = FastAPI()
    app.include_router(site)
    return TestClient(app)


def test_every_file_that_the_page_needs_is_served(client):
    page = client.get("/")
    assert "script-src 'self';" in page.headers["content-security-policy"]
    wanted = re.findall(r'"(assets/[^"]+)"', page.text)
    for path in wanted:
        text = client.get(f"/{path}").raise_for_status().text
        for name in re.findall(r'^import .* from "(.+)";$', text, re.MULTILINE):
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if imported not in wanted:
                wanted.append(imported)
    modules = {f"assets/{path.relative_to(FOLDER).as_posix()}" for path in FOLDER.rglob("*.js")}
    assert modules <= set(wanted)


def test_the_chart_library_is_uplots_own_release_and_is_sent_once(client):
    first = client.get("/assets/uplot.js")
    # That of dist/uPlot.iife.min.js in uPlot 1.6.31.
    released = "2d27e8ad3d228164525ce213f9dc716f39b4e3aee0cc773fb3491c96cf4921a2"
    assert hashlib.sha256(first.content).hexdigest() == released
    styles = "df630c6a8d6f8eeaff264b50f73ce5b114f646ffd9a0bb74f049b0a00135fa04"  # uPlot.min.css
    assert hashlib.sha256(client.get("/assets/uplot.css").content).hexdigest() == styles
    again = client.get("/assets/uplot.js", headers={"If-None-Match": first.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")


@pytest.mark.parametrize("name", ["missing.js", "..%2Fcore.py", "pages"])
def test_nothing_else_is_served(client, name):
    assert client.get(f"/assets/{name}").status_code == 404


def test_no_module_parses_markup():
    for path in FOLDER.rglob("*.js"):
        assert not re.search(r"(inner|outer|Adjacent)HTML|DOMParser", path.read_text()), path
