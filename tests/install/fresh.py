"""Installs nextpick with no extras, outside the clone, makes it read-only, and does the main job with it.

The user has no home that can be written. The data is generated.
"""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.cli.servers import Server, eventually
from tests.demos.generated import write_small_shop
from tests.docs.generated import ROWS, write_files
from tests.docs.pages import REPOSITORY


class Install:
    def __init__(self, folder, options):
        self.tools, self.work = folder / "tools", folder / "work"
        self._folder, self._options = folder, options
        self.work.mkdir()
        if options.user:
            folder.chmod(0o755)
            shutil.chown(self.work, options.user)
        self._environment = {
            "PATH": f"{self.tools / 'bin'}:/usr/bin:/bin",
            "HOME": str(self.tools),
            "TMPDIR": str(self.work),
            "COLUMNS": "200",
            # Quicker than --compile-bytecode, since only the modules in use are compiled.
            "PYTHONPYCACHEPREFIX": str(self.work / "bytecode"),
        }

    def install(self):
        if self._options.source == "git":
            package = f"nextpick @ git+{REPOSITORY.as_uri()}"
        else:
            subprocess.run(["uv", "build", "--quiet", "--out-dir", self._folder, REPOSITORY], check=True)
            (package,) = self._folder.glob("*.whl")
        self.as_installer(["uv", "tool", "install", "--python", self._options.python, package])

    def as_installer(self, command):
        places = {"UV_TOOL_DIR": str(self.tools), "UV_TOOL_BIN_DIR": str(self.tools / "bin")}
        subprocess.run([*command, "--quiet"], cwd=self.work, env=os.environ | places, check=True)

    @contextmanager
    def read_only(self):
        # Only folders, since uv links each file to its cache.
        folders = [Path(folder) for folder, _, _ in os.walk(self.tools)]
        for folder in folders:
            folder.chmod(0o555)
        try:
            assert self._start("touch", self.tools / "probe", stderr=subprocess.DEVNULL).wait() != 0
            yield
        finally:
            for folder in folders:
                folder.chmod(0o755)

    def run(self, line, status=0):
        process = self._start("nextpick", *line.split(), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        output, errors = process.communicate()
        assert process.returncode == status, (line, output, errors)
        return errors if status else output

    @contextmanager
    def running(self, line):
        with (log := self._folder / "server.log").open("w") as file:
            process = self._start("nextpick", *line.split(), "--port", "0", stdout=file, stderr=file)
        try:
            server = Server(process, log)
            eventually(lambda: server.logged("Stop with Ctrl-C"), 900)
            yield server
            process.terminate()
            assert process.wait(120) == 0, log.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _start(self, *command, **streams):
        if user := self._options.user:
            command = ("setpriv", "--reuid", user, "--regid", "65534", "--clear-groups", *command)
        elif os.geteuid() == 0:
            # Without its capabilities, root is held to permissions too.
            command = ("setpriv", "--bounding-set=-all", "--inh-caps=-all", *command)
        return subprocess.Popen(command, cwd=self.work, env=self._environment, start_new_session=True, **streams)


def fetch_with_assets(browser, address):
    page = browser.get(address).raise_for_status()
    assets = re.findall(r'<(?:script|link)[^>]*(?:src|href)="(/[^"]+)"', page.text)
    assert assets, address
    for asset in assets:
        assert browser.get(page.url.join(asset)).raise_for_status().content
    return page.text


def sign_in(browser, link):
    address, _, secret = link.partition("#")
    token = re.search(r'name="token" value="(\w+)"', fetch_with_assets(browser, address))[1]
    browser.post(address, data={"token": token, "secret": secret}).raise_for_status()


def main_job(install):
    write_files(install.work)
    install.run("init")
    install.run("import items products.csv")
    install.run("import events orders.csv --type purchase")
    install.run("train")
    key = install.run("keys create --role server").strip()
    with install.running("serve") as server, httpx.Client(follow_redirects=True, trust_env=False, timeout=120) as web:
        server.url = server.logged(r"Serving on (\S+) ")[1]
        with server.client(key) as api:
            api.post("/v1/events", json={"type": "view", "user": "new", "item": "p0"}).raise_for_status()
            answer = api.post("/v1/recommend", json={"user": "new", "count": 3}).raise_for_status().json()
            assert (len(answer["items"]), answer["fallback"]) == (3, False), answer
            assert api.get("/v1/search?q=harbour").raise_for_status().json()["items"]
            assert "/v1/recommend" in api.get("/openapi.json").json()["paths"]
            assert "nextpick" in api.get("/tracker.js").raise_for_status().text
        fetch_with_assets(web, f"{server.url}/docs")
        sign_in(web, re.search(r"http\S+", install.run(f"console link --url {server.url}"))[0])
        console = fetch_with_assets(web, f"{server.url}/console")
        pages = set(re.findall(r'href="(/console/\w+)[?"]', console))
        assert len(pages) > 8, console
        for page in pages:
            assert '<html lang="zh' in fetch_with_assets(web, f"{server.url}{page}?lang=zh")


def the_rest(install):
    assert "Product" in install.run("recommend u1")
    install.run("evaluate --report report.html")
    assert "<svg" in (install.work / "report.html").read_text()
    assert "service Nextpick" in install.run("thrift-idl")
    (shop := install.work / "shop").mkdir()
    write_small_shop(shop)
    films = install.work / "films"
    films.mkdir()
    (films / "movies.csv").write_text("movieId,title,genres\n" + "".join(f"{n},Film {n},Drama\n" for n in range(18)))
    ratings = (row.replace("u", "").replace("f", "") for row in ROWS["ratings.csv"])
    (films / "ratings.csv").write_text("\n".join(("userId,movieId,rating,timestamp", *ratings)))
    (films / "tags.csv").write_text("userId,movieId,tag,timestamp\n1,1,slow,1767225600\n")
    for site in ("shop --data shop", "films --data films", "reader", "people"):
        with install.running(f"demo {site} --no-browser") as demo, httpx.Client(trust_env=False, timeout=120) as web:
            web.follow_redirects = True
            fetch_with_assets(web, demo.logged(r"site at (\S+)")[1])


def adding_an_extra(install):
    """Follows the advice of two messages. The second must not undo the first."""
    for line in ("serve --port 0 --thrift-port 1", "feeds add http://127.0.0.1/feed --full-articles"):
        install.as_installer(shlex.split(re.search(r"Run `(.*)`", install.run(line, status=1))[1]))
    subprocess.run([install.tools / "nextpick/bin/python", "-c", "import thriftpy2, trafilatura"], check=True)


def main():
    parser = argparse.ArgumentParser("python -m tests.install.fresh", description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="A version, or an interpreter.")
    parser.add_argument("--source", choices=("wheel", "git"), default="wheel", help="git installs the last commit.")
    parser.add_argument("--user", help="For root: who runs it. They must be able to read the interpreter.")
    parser.add_argument("--all", action="store_true", help="Also evaluate, run each demo, and add two extras.")
    options = parser.parse_args()
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="nextpick-install-") as folder:
        install = Install(Path(folder), options)
        install.install()
        with install.read_only():
            main_job(install)
            assert any(install.work.glob("nextpick-cache-*/kernels-*/*/*.nbc"))
            if options.all:
                the_rest(install)
        if options.all:
            adding_an_extra(install)
    print(f"The install works. It took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
