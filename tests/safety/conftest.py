import time

import pytest

from nextpick.cli.wiring import project_in
from nextpick.control.documents import write_documents
from nextpick.control.lists import StoredList, StoredLists
from nextpick.core.records import Event


@pytest.fixture
def folder(root):
    """A closed project with items, events, a stored list and a checkpoint."""
    with project_in(root) as project:
        items = [{"id": f"i{number}", "title": f"Garden tool {number}"} for number in range(20)]
        write_documents(project, "item", items, now := time.time(), partial=False)
        project.log.append([Event(str(n), "view", f"u{n % 60}", f"i{n % 17}", now - n, now) for n in range(600)])
        StoredLists(project.store).put([StoredList("u1", "picks", ["i3"], "upload", "")])
        project.follower.checkpoint()
        return project.folder
