import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from litestar.testing import TestClient
from playwright.sync_api import expect, sync_playwright

from nextpick.api.app import create_app
from nextpick.cli.console import sign_in_link
from nextpick.cli.init import create_project
from nextpick.cli.layout import project_names
from nextpick.cli.wiring import project_in
from nextpick.console.router import console_router
from nextpick.console.visit import Host
from nextpick.control.keys import Keys
from tests.cli.generated import add_films
from tests.cli.servers import serving

CHROMIUM = Path("/usr/bin/chromium")
# Jobs start a process each, and a first run compiles the kernels.
PATIENCE = 300_000


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One real server with two workers, over generated films."""
    root = tmp_path_factory.mktemp("console") / "data"
    create_project(root, "media")
    with project_in(root) as project:
        add_films(project, viewers=90)
        key = Keys(project.control).create("default", "admin", "tests", 1.0)
        with serving(root, "--no-train", "--workers", "2") as server, server.client(key) as api:
            yield SimpleNamespace(root=root, project=project, server=server, url=server.url, api=api)


@pytest.fixture(scope="module")
def chromium():
    """Not for the session, since Playwright's event loop would then be in the way of other folders' tests."""
    if not CHROMIUM.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{CHROMIUM} is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def new_tab(chromium, site):
    """Not signed in. A script's error, a breach of the CSP or a call to another host fails the test."""
    faults, contexts = [], []

    def open_tab(**options):
        contexts.append(chromium.new_context(base_url=site.url, reduced_motion="reduce", **options))
        tab = contexts[-1].new_page()
        tab.set_default_timeout(60_000)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        tab.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
        tab.on("dialog", lambda dialog: dialog.accept())
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def tab(new_tab, site):
    opened = new_tab()
    opened.goto(sign_in_link(site.root, site.url, "/console/projects"))
    opened.wait_for_url("**/console/projects")
    return opened


class Client(TestClient):
    def token(self):
        return re.search(r'form-token" content="(\w+)', self.get("/console/setup").text)[1]

    def submit(self, path, address=None, /, **fields):
        """Posts a form as the console's script does."""
        headers = {"X-Console": "form"} | ({"X-Forwarded-For": address} if address else {})
        return self.post(f"/console{path}", data={"token": self.token()} | fields, headers=headers)


@pytest.fixture
def stranger(root, project, keys):
    """A client of the console in this process, behind a trusted proxy."""
    host = Host(lambda: project_names(root), lambda name, preset: create_project(root, preset, name))
    app = create_app({"default": project}, keys, pages=[console_router(keys.database, host)])

    async def by_way_of_a_proxy(scope, receive, send):
        await app(scope | {"client": ("127.0.0.1", 1)}, receive, send)

    with Client(by_way_of_a_proxy) as client:
        client.follow_redirects = False
        yield client


@pytest.fixture
def operator(stranger, root):
    assert stranger.submit("/enter", secret=sign_in_link(root, "").partition("#")[2]).status_code == 200
    return stranger
