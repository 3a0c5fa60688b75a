"""The little that the archive asks of a file system. Every path is relative to the archive's folder."""

import shutil
from pathlib import Path
from typing import NamedTuple, Protocol

from nextpick.storage.manifests import sync_folder, write_durably


class Part(NamedTuple):
    """One Parquet file, whose path ends in `date=DAY/NAME`."""

    path: str
    size: int
    written: float

    @property
    def day(self) -> str:
        return self.path.split("/")[-2].removeprefix("date=")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Files(Protocol):
    url: str

    def parts(self, folder: str) -> list[Part]:
        """Those in its `date=` folders."""

    def names(self, folder: str) -> list[str]: ...

    def read(self, path: str) -> bytes | None: ...

    def write(self, path: str, content: bytes) -> None:
        """A new file, which appears only when it is whole."""

    def make_folder(self, path: str) -> None: ...

    def make_durable(self, paths: list[str]) -> None: ...

    def move(self, source: str, target: str) -> None:
        """Replaces the target. Does nothing if the source is gone, so that it can be repeated."""

    def delete(self, path: str) -> None:
        """A file or a whole folder, if it is there."""


class LocalFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.url = f"file://{self.folder}"

    def parts(self, folder: str) -> list[Part]:
        found = ((path, path.stat()) for path in sorted((self.folder / folder).glob("date=*/[!._]*.parquet")))
        return [Part(str(path.relative_to(self.folder)), about.st_size, about.st_mtime) for path, about in found]

    def names(self, folder: str) -> list[str]:
        return [path.name for path in (self.folder / folder).glob("*")]

    def read(self, path: str) -> bytes | None:
        try:
            return (self.folder / path).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, path: str, content: bytes) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_durably(self.folder / path, content)

    def make_folder(self, path: str) -> None:
        (self.folder / path).mkdir(parents=True, exist_ok=True)

    def make_durable(self, paths: list[str]) -> None:
        for entry in {self.folder / each for path in paths for each in [Path(path), *Path(path).parents]}:
            if entry.exists():
                sync_folder(entry)

    def move(self, source: str, target: str) -> None:
        if (self.folder / source).exists():
            (self.folder / target).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / source).replace(self.folder / target)

    def delete(self, path: str) -> None:
        if (self.folder / path).is_dir():
            shutil.rmtree(self.folder / path)
        else:
            (self.folder / path).unlink(missing_ok=True)
