import multiprocessing
import os
import re
import signal
import time

import pytest

from nextpick.cli.serving.job_imports import check_upload
from nextpick.cli.serving.job_running import running_jobs
from nextpick.control.documents import write_documents
from nextpick.control.job_kinds import Check, Evaluate, Train
from nextpick.control.jobs import MOST_KEPT, MOST_WAITING, Jobs, Stage
from nextpick.control.uploads import MOST_UPLOADS, Uploads
from nextpick.core.errors import Conflict, NotFound
from nextpick.core.progress import silently
from tests.cli.servers import eventually


@pytest.fixture
def jobs(project):
    return Jobs(project.control)


@pytest.fixture
def admin(stranger, keys):
    stranger.headers["Authorization"] = f"Bearer {keys.create('default', 'admin', '', 1.0)}"
    return stranger


def test_the_same_work_is_queued_once_and_both_queue_and_history_are_bounded(jobs):
    assert jobs.start("default", Train(), 1) == jobs.start("default", Train(), 2) != jobs.start("other", Train(), 3)
    for number in range(MOST_KEPT + 5):
        jobs.cancel("default", jobs.start("default", Evaluate(), 10 + number).id, 99)
    assert [job.state for job in jobs.list("default")] == ["cancelled"] * MOST_KEPT + ["queued"]
    for number in range(MOST_WAITING - 1):
        jobs.start("default", Check(what="items", upload=str(number)), 200)
    with pytest.raises(Conflict):
        jobs.start("default", Evaluate(), 201)
    with pytest.raises(NotFound):
        jobs.find("default", jobs.list("other")[0].id)


def test_a_job_whose_server_died_is_failed_and_a_queued_one_still_runs(jobs, project):
    first, second = jobs.start("default", Train(), 1), jobs.start("default", Evaluate(), 2)
    running, lock = jobs.claim("learning", 3)
    jobs.report(running, Stage("Reading", 1, 2))
    another_server = Jobs(project.control)
    assert another_server.claim("files", 4) is None
    assert another_server.find("default", first.id).progress == Stage("Reading", 1, 2)
    lock.release()
    assert another_server.claim("learning", 5)[0].id == second.id
    assert "server stopped" in jobs.find("default", first.id).error


def test_a_process_that_is_killed_or_cancelled_ends_its_job_alone(root, project, jobs):
    with running_jobs(root, project.settings):
        killed = jobs.start("default", Train(), time.time())
        os.kill(eventually(multiprocessing.active_children)[0].pid, signal.SIGKILL)
        assert "code -9" in eventually(lambda: jobs.find("default", killed.id).error)
        eventually(lambda: not multiprocessing.active_children())
        cancelled = jobs.start("default", Train(), time.time())
        eventually(multiprocessing.active_children)
        jobs.cancel("default", cancelled.id, time.time())
        eventually(lambda: not multiprocessing.active_children())
        assert jobs.find("default", cancelled.id).state == "cancelled"


def test_a_file_is_uploaded_and_imported_over_http_and_then_deleted(admin, root, project):
    upload = admin.post("/v1/uploads?name=../../a.csv", content="user,item\nann,007\n").json()["upload"]
    assert Uploads(project.folder).path(upload).parent == project.folder / "uploads" / upload
    work = {"kind": "import", "what": "events", "upload": upload, "options": {"type": "view"}}
    assert admin.post("/v1/jobs", json=work | {"upload": "../models"}).status_code == 404
    assert admin.post("/v1/jobs", json={"kind": "dance"}).status_code == 422
    id = admin.post("/v1/jobs", json=work).json()["id"]
    with running_jobs(root, project.settings):
        job = eventually(lambda: (job := admin.get(f"/v1/jobs/{id}").json())["ended"] and job)
    assert (job["state"], job["result"]["stored"], project.log.census().events) == ("done", 1, 1)
    assert Uploads(project.folder).ids() == []


def test_uploads_are_bounded_and_expire_with_what_was_said_of_them(admin, project, jobs):
    assert admin.post("/v1/uploads", content=b"", headers={"Content-Length": str(2**40)}).status_code == 413
    replies = [admin.post("/v1/uploads", content="id\n1\n").status_code for _ in range(MOST_UPLOADS + 1)]
    assert replies == [200] * MOST_UPLOADS + [409]
    for work in (Check(what="items", upload="u"), Train()):
        jobs.cancel("default", jobs.start("default", work, 1).id, 2)
    uploads = Uploads(project.folder)
    uploads.discard_before(time.time() - 600)
    assert len(uploads.ids()) == MOST_UPLOADS
    uploads.discard_before(time.time() + 1)
    jobs.forget_files_before(3)
    assert (uploads.ids(), [job.work for job in jobs.list("default")]) == ([], [Train()])


def test_the_check_of_a_replacing_import_counts_the_items_that_would_go(operator, project, jobs):
    write_documents(project, "item", [{"id": "a"}, {"id": "b"}, {"id": "c", "available": False}], 1, partial=False)
    upload, path = Uploads(project.folder).make_room("items.csv")
    path.write_text("id,title\na,Apple\nd,Date\n")
    before = project.log.last_position()
    for options, shown in (({}, []), ({"replace": True}, ["1"])):
        id = jobs.start("default", Check(what="items", upload=upload, options=options), time.time()).id
        job, lock = jobs.claim("files", time.time())
        jobs.finish(job, "done", time.time(), check_upload(project, job.work, silently))
        lock.release()
        page = operator.get(f"/console/import/file?job={id}").text
        assert re.findall(r"would become unavailable: (\d+)", page) == shown
    assert project.log.last_position() == before
