"""Private folders for work in hand. They hold users' data, so one that a killed command left is removed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from nextpick.cli.folder_locks import held, held_alone

PREFIX = ".nextpick-draft-"


@contextmanager
def draft_in(parent: Path) -> Iterator[Path]:
    for left in parent.glob(f"{PREFIX}*/"):
        # An empty one may have just been made by a command that is about to hold it.
        with suppress(OSError), held_alone(left, wait=0):
            if any(left.iterdir()):
                shutil.rmtree(left)
    with TemporaryDirectory(prefix=PREFIX, dir=parent) as name, held(Path(name)):
        yield Path(name)
