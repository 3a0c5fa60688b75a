"""Every release opens the folders that earlier ones stored. `making.py` says what is in them."""

import json
import logging
import shutil
import tarfile
from pathlib import Path

import pytest

from nextpick.cli.backups.restoring import restore
from nextpick.cli.backups.taking import back_up
from nextpick.cli.status_file import current_status
from nextpick.core.progress import silently
from tests.formats.making import api_of, ask

HERE = Path(__file__).parent


@pytest.fixture(params=["version-1"])
def version(request):
    return request.param


@pytest.fixture
def recorded(version):
    return json.loads((HERE / f"{version}.json").read_text(encoding="utf-8"))


@pytest.fixture
def root(version, tmp_path):
    with tarfile.open(HERE / f"{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "data"


def as_far_as(old, new):
    """The new reply, without the keys that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def replies(api, recorded, method):
    for project, *request, old in recorded["replies"]:
        if request[0] == method:
            yield (project, *request), old, ask(api, recorded["keys"][project], *request)


def ids(answer):
    return [item["id"] for item in answer["items"]]


@pytest.mark.parametrize("by_way_of_a_backup", [False, True])
def test_it_opens_whole_and_serves_from_its_models(root, recorded, tmp_path, caplog, by_way_of_a_backup):
    if by_way_of_a_backup:
        back_up(root, tmp_path / "backup.zip", silently)
        restore(tmp_path / "backup.zip", root := tmp_path / "restored", silently, replace=False)
    with api_of(root) as (api, projects):
        for name, project in projects.items():
            status, old = current_status(project), recorded["status"][name]
            assert (status.events, status.items, status.users) == (old["events"], old["items"], old["users"])
            assert project.follower.model_name == old["model"]["name"]
        for request, old, new in replies(api, recorded, "GET"):
            assert as_far_as(old, new) == old, request
        # Ranking may improve, but not so far that most of a short list changes.
        for request, old, new in replies(api, recorded, "POST"):
            assert new["fallback"] == old["fallback"], request
            assert len(set(ids(new)) & set(ids(old))) > len(ids(old)) / 2, request
        assert ids(ask(api, recorded["keys"]["default"], "GET", "/v1/search?q=绿茶")) in (["007/茶 S"], ["007/茶 M"])
        assert api.get("/v1/items/tea-1", headers={"Authorization": f"Bearer {recorded['revoked']}"}).status_code == 401
        credentials = recorded["app"]["key"], recorded["app"]["secret"]
        assert api.post("/v1/token", data={"grant_type": "client_credentials"}, auth=credentials).status_code == 200
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING] == []


def test_its_promises_hold(root, recorded):
    with api_of(root) as (api, _):
        for project, scenario, barred in [
            ("default", "once", "tea-11"),
            ("news", "feed", None),
            ("people", "match", "u3"),
        ]:
            key = recorded["keys"][project]
            served = {row["item"] for row in ask(api, key, "GET", "/v1/user-data/u0")["served"]}
            request = {"user": "u0", "scenario": scenario, "count": 100, "now": recorded["now"]}
            offered = set(ids(ask(api, key, "POST", "/v1/recommend", request)))
            assert len(served) == (0 if project == "people" else 4)
            assert offered
            assert not offered & {barred, *served}


def test_its_profiles_and_checkpoints_mean_what_they_meant(root, recorded, tmp_path):
    shutil.copytree(root, rebuilt := tmp_path / "rebuilt")
    for folder in rebuilt.glob("projects/*/"):
        shutil.rmtree(folder / "checkpoints")
        for path in folder.glob("state.db*"):
            path.unlink()
    lists = []
    for folder in (root, rebuilt):
        with api_of(folder) as (api, _):
            lists.append([(request, ids(new)) for request, _, new in replies(api, recorded, "POST")])
    assert lists[0] == lists[1]
