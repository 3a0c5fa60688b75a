import json
import subprocess
import sys
import tomllib
from importlib.metadata import PathDistribution

import pytest

from nextpick.core.extras import how_to_install
from tests.docs.pages import REPOSITORY

GIT = {"url": "https://example.com/nextpick.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
CLONE = {"url": "file:///srv/nextpick", "dir_info": {}}
NOWHERE = "127.0.0.1:1"
# The extra, the settings that call for it, and a command.
NEEDS = [
    ("postgres", f'backends.database = "postgresql://{NOWHERE}/a"', "status"),
    ("postgres", f'backends.database = "postgresql://{NOWHERE}/a"', "doctor"),
    ("postgres", f'backends.database = "postgresql://{NOWHERE}/a"', "migrate"),
    ("redis", f'backends.state = "redis://{NOWHERE}"', "doctor"),
    ("redis", f'backends.state = "redis://{NOWHERE}"', "migrate"),
    ("hbase", f'backends.state = "hbase://{NOWHERE}"', "migrate"),
    ("hbase", f'backends.posts = "hbase://{NOWHERE}"', "status"),
    ("kafka", f'backends = {{ database = "postgresql://{NOWHERE}/a", log = "kafka://{NOWHERE}" }}', "doctor"),
    ("kafka", f'inputs.kafka.a.url = "kafka://{NOWHERE}/a"', "inputs run --once"),
    ("kafka", f'inputs.kafka.a.url = "kafka://{NOWHERE}/a"', "doctor"),
    ("mysql", f'inputs.mysql.a = {{ url = "mysql://a@{NOWHERE}/a", tables.a.holds = "items" }}', "inputs run --once"),
    ("spark", "", "train --engine spark"),
    ("spark", "", "batch --engine spark"),
    ("spark", 'warehouse = { path = "archive", engine = "spark" }', "warehouse sync"),
    ("articles", "", f"feeds add http://{NOWHERE}/feed --full-articles"),
    ("embeddings", 'text.model = "a-folder"', "embed"),
    ("embeddings", 'text.model = "a-folder"', "doctor"),
    # Last, since a server changes how its process logs.
    ("thrift", "", "serve --port 0 --thrift-port 1"),
]
_WITHOUT_EXTRAS = """
import json, shutil, sys
from pathlib import Path

sys.modules.update(dict.fromkeys([
    "confluent_kafka", "google", "pandas", "psycopg", "psycopg_pool", "pyarrow", "pymysql", "pymysqlreplication",
    "pyspark", "redis", "sentence_transformers", "thriftpy2", "trafilatura",
]))
from typer.testing import CliRunner
from nextpick.cli.main import app

for number, (_, settings, command) in enumerate(json.loads(sys.argv[1])):
    # It has nothing to do in an empty folder.
    if command.startswith("batch"):
        shutil.copytree("data", str(number))
    Path(str(number)).mkdir(exist_ok=True)
    Path(str(number), "nextpick.toml").write_text(settings)
    result = CliRunner().invoke(app, [*command.split(), "--dir", str(number)])
    print(json.dumps([result.exit_code, result.output]))
"""


def test_every_command_that_needs_an_extra_says_which_and_how_to_get_it(nextpick, tmp_path):
    (tmp_path / "events.csv").write_text("user,item,type\nann,007,view\n")
    assert nextpick("import", "events", tmp_path / "events.csv").exit_code == 0
    command = [sys.executable, "-c", _WITHOUT_EXTRAS, json.dumps(NEEDS)]
    printed = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True, timeout=600).stdout
    unhelpful = [
        (line, status, output)
        for (extra, _, line), (status, output) in zip(NEEDS, map(json.loads, printed.splitlines()), strict=True)
        if status != 1 or f'needs the extra "{extra}"' not in output or f"[{extra}]" not in output
    ]
    assert not unhelpful, "\n".join(map(str, unhelpful))


def test_no_extra_is_left_untried():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert {extra for extra, _, _ in NEEDS} == project["optional-dependencies"].keys()


@pytest.fixture
def advice(tmp_path):
    def for_install(origin, installer):
        (tmp_path / "INSTALLER").write_text(f"{installer}\n")
        (tmp_path / "direct_url.json").write_text(json.dumps(origin))
        return how_to_install("redis", PathDistribution(tmp_path), tmp_path).replace(str(tmp_path), "ENV")

    return for_install


def test_an_extra_comes_from_the_same_commit_by_the_same_installer(advice):
    package = "'nextpick[redis] @ git+https://example.com/nextpick.git@abc'"
    assert advice(GIT, "pip") == f"Run `ENV/bin/python -m pip install {package}`."
    assert advice(GIT, "uv") == f"Run `uv pip install --python ENV/bin/python {package}`."


def test_a_tool_keeps_its_python_and_the_extras_that_it_has(advice, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(tmp_path / "python3.13")
    (tmp_path / "uv-receipt.toml").write_text('tool.requirements = [{ name = "nextpick", extras = ["postgres"] }]')
    package = "'nextpick[postgres,redis] @ file:///srv/nextpick'"
    assert advice(CLONE, "uv") == f"Run `uv tool install --python ENV/python3.13 {package}`."


@pytest.mark.parametrize("origin", [CLONE | {"dir_info": {"editable": True}}, {}])
def test_a_clone_is_told_to_sync(advice, origin):
    assert "`uv sync --inexact --extra redis`" in advice(origin, "uv")
