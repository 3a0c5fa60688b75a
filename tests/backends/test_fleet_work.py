"""Work that one machine of a fleet does for all. Each machine has its own data folder."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from nextpick.cli.serving import job_running, sole_process
from nextpick.cli.serving.crawling import Crawlers
from nextpick.cli.serving.embedding import Embedders
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import project_in
from nextpick.control.feeds import Source, feeds_of
from nextpick.control.job_kinds import Import, Train
from nextpick.control.jobs import Jobs
from nextpick.control.readers import reader, register, subscribe
from nextpick.control.uploads import Uploads
from nextpick.core.access_settings import OperationsSettings
from tests.backends.on_postgres import machine
from tests.cli.servers import eventually

OPERATIONS = OperationsSettings()


@pytest.fixture
def fleet(tmp_path, postgres_url):
    """Two machines, each as its folder and its project."""
    with ExitStack() as stack:
        roots = [machine(tmp_path / name, postgres_url, "news") for name in "ab"]
        yield [(root, stack.enter_context(project_in(root))) for root in roots]


def drop_locks(url):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 20000) FROM pg_locks JOIN pg_database ON oid = database "
            "WHERE locktype = 'advisory' AND datname = current_catalog"
        )


@pytest.mark.parametrize("work", ["crawling", "embedding"])
def test_one_machine_runs_a_side_process_and_stops_it_once_deposed(fleet, postgres_url, monkeypatch, work):
    def keeper(root, project):
        if work == "crawling":
            return Crawlers(root, project.control, OPERATIONS)
        with (root / "nextpick.toml").open("a") as settings:
            settings.write('[text]\nmodel = "never-loaded"\n')
        return Embedders(root, OPERATIONS)

    running = set()
    monkeypatch.setattr(SideProcess, "keep_running", lambda process: running.add(process))
    monkeypatch.setattr(SideProcess, "close", lambda process: running.discard(process))
    monkeypatch.setattr(sole_process, "SHARED_INTERVAL", 0)
    feeds_of(fleet[0][1]).add(lambda known: [Source(name="paper", url="never-fetched", added=0, next_poll=0)])
    with closing(keeper(*fleet[0])) as first, closing(keeper(*fleet[1])) as second:
        first.tend()
        second.tend()
        (earlier,) = running
        drop_locks(postgres_url)
        second.tend()
        first.tend()
        (later,) = running
        assert later is not earlier


def test_an_import_runs_where_its_upload_is_and_training_where_it_is_allowed(fleet, monkeypatch):
    def supervise(root, settings, jobs, job, lock, stopping):
        ran[job.work.kind] = root
        return "Not run."

    ran, ((trainer, project), (other, holder)) = {}, fleet
    monkeypatch.setattr(job_running, "_supervise", supervise)
    upload, _ = Uploads(holder.folder).make_room("items.csv")
    jobs = Jobs(project.control)
    # Each is queued while only the wrong machine is looking.
    for wrong, right, work in ((trainer, other, Import(what="items", upload=upload)), (other, trainer, Train())):
        job = jobs.start("default", work, 4e9)
        with job_running.running_jobs(wrong, project.settings, train=wrong == trainer):
            time.sleep(0.3)
            with job_running.running_jobs(right, project.settings, train=right == trainer):
                eventually(lambda job=job: not jobs.is_wanted(job))
    assert ran == {"import": other, "train": trainer}


def test_a_running_job_takes_its_lock_again_after_losing_it(fleet, postgres_url):
    jobs = Jobs(control := fleet[0][1].control)
    jobs.start("default", Train(), 1)
    job, lock = jobs.claim("learning", 2)
    drop_locks(postgres_url)
    assert job_running._is_wanted(jobs, job, lock)
    assert not control.lock(f"job/{job.id}").acquire(0)
    lock.release()


def test_changes_to_a_reader_on_two_machines_all_hold(fleet):
    register(fleet[0][1], "ann", 1.0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: subscribe(fleet[number % 2][1], "ann", [f"s{number}"], 2.0), range(12)))
    assert len(reader(fleet[1][1], "ann").subscriptions) == 12
