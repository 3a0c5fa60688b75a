"""Stores what a log's files have gained, round after round.

An event with no id gets one from its line and all the lines before it. That survives renaming, copying and packing,
so whenever it is unclear what was read, reading it again is safe.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from nextpick.connectors.files.formats.grid import HEAD_ROWS
from nextpick.connectors.files.report import counted
from nextpick.connectors.inputs.bookmark import Bookmark
from nextpick.connectors.inputs.conversion import Converter, Notation, Row
from nextpick.connectors.inputs.logs.cursors import LINE_BYTES, UNFINISHED, Cursor, Layout, Tape, chained
from nextpick.connectors.inputs.logs.lines import LineReader
from nextpick.connectors.inputs.logs.rotation import Part, Parts
from nextpick.connectors.inputs.rejects import Reject, keep
from nextpick.control.project import Project
from nextpick.core.checks import Check
from nextpick.core.errors import NotFound
from nextpick.core.input_settings import FileInput
from nextpick.core.settings import Settings

BATCH_LINES, BATCH_BYTES = 5000, 8 * 2**20
POLL = 0.2
# A cursor outlives its file for a few rounds, since a listing may miss a file that is being renamed.
_GRACE_ROUNDS = 5


class Cursors(Struct):
    """`layout` is the latest that any file had."""

    files: list[Cursor] = []
    layout: Layout | None = None


def follow_file(project: Project, spec: FileInput, bookmark: Bookmark) -> Generator[bool]:
    with closing(Parts(spec)) as parts:
        follower = _Follower(project, spec, bookmark, parts)
        while True:
            yield from follower.round()
            yield True
            time.sleep(POLL)


class _Follower:
    def __init__(self, project: Project, spec: FileInput, bookmark: Bookmark, parts: Parts) -> None:
        self._project, self._bookmark, self._parts, self._encoding = project, bookmark, parts, spec.encoding
        self._reader, self._converter = LineReader(spec, project.settings), Converter(project, spec)
        self._saved = bookmark.position(Cursors) or Cursors()
        self._missed: dict[Cursor, int] = {}
        self._is_first_round = True
        self._warned_of: tuple[int, int] | None = None

    def round(self) -> Iterator[bool]:
        known = self._saved.files
        parts = self._parts.look({cursor.inode for cursor in known})
        if not parts and not known:
            raise NotFound(f"{self._parts.path} does not exist. It is read as soon as it does.")
        used: set[Cursor | None] = set()
        self._left = {part.status.st_ino: 0 for part in parts}
        self._place = f"waiting for {self._parts.path.name}"
        # Until the round ends, the old cursors are saved beside the new: a file yet to be looked at may need one.
        self._now: dict[int, Cursor] = {}
        self._known, waiting = known, []
        for part in parts:
            with suppress(*UNFINISHED):
                found, tape = self._recognise(part, known)
                used.add(found)
                if tape:
                    self._left[part.status.st_ino] = max(part.status.st_size - tape.cursor.offset, 0)
                    waiting.append((part, tape))
                elif found:
                    inode = part.status.st_ino
                    self._now[inode] = replace(found, inode=inode, finished=part.version, is_current=False)
                    self._parts.let_go(part)
        self._known = [*(cursor for cursor in known if cursor in used), *self._still_awaited(known, used)]
        for part, tape in waiting:
            with suppress(*UNFINISHED):
                yield from self._read(part, tape)
        self._known = list(self._missed)
        self._save()

    def _recognise(self, part: Part, known: list[Cursor]) -> tuple[Cursor | None, Tape | None]:
        """The file's cursor, and a tape if there may be more to read."""
        for cursor in known:
            if (cursor.inode, cursor.finished) == (part.status.st_ino, part.version) and not part.is_current:
                return cursor, None
        found = (tape := Tape(part.file)).find(known)
        if not part.is_current:
            for cursor in known:
                if cursor.offset > tape.cursor.offset and tape.is_short_copy(cursor):
                    return cursor, None
            tape.rewind()
        return found, None if part.stray and not found else tape

    def _still_awaited(self, known: list[Cursor], used: set[Cursor | None]) -> list[Cursor]:
        missed = {cursor: self._missed.get(cursor, 0) + 1 for cursor in known if cursor not in used}
        if any(cursor.is_current and rounds == 1 for cursor, rounds in missed.items()) and self._is_first_round:
            self._bookmark.warn(
                f"The file that was being read is not among those beside {self._parts.path}, so any lines that it "
                "gained since are missing. If it was moved elsewhere, name the place with the setting rotated."
            )
        self._is_first_round = False
        self._missed = {cursor: rounds for cursor, rounds in missed.items() if rounds <= _GRACE_ROUNDS}
        return list(self._missed)

    def _read(self, part: Part, tape: Tape) -> Iterator[bool]:
        # Only a file that has lost its writer can have a last line with no end.
        is_final = not part.is_current and (tape.is_packed or part.is_quiet)
        lines: list[bytes] = []
        self._note(part, tape)
        while True:
            at_end = _fill(lines, tape, is_final)
            more_may_come = not (at_end and (is_final or part.is_quiet))
            while lines and (taken := self._store(part, tape, lines, more_may_come)) != 0:
                if taken is None:
                    return
                del lines[:taken]
                yield False
            # A round ends, however fast the writer is.
            if at_end or (not tape.is_packed and tape.cursor.offset >= part.status.st_size):
                break
        if not lines and (tape.is_packed or tape.cursor.offset == part.status.st_size):
            self._note(part, tape, finished=True)
        elif part.is_quiet and self._warned_of != part.version:
            self._warned_of = part.version
            self._bookmark.warn(f"Line {tape.cursor.line + 1:,} of {part.path} is not read until a line feed ends it.")

    def _store(self, part: Part, tape: Tape, lines: list[bytes], more_may_come: bool) -> int | None:
        """Stores the rows that these lines begin with, and returns how many lines that took.

        None means that the file was truncated meanwhile.
        """
        layout, above, first = tape.cursor.layout, 0, tape.cursor.line + 1
        if layout is None:
            layout, above = self._reader.layout(lines, str(part.path), self._saved.layout) or (None, HEAD_ROWS)
        chain, at, following = tape.cursor.chain, min(above, len(lines)), layout
        for line in lines[:at]:
            chain = chained(chain, line)
        rows, causes, spans = {}, {}, {}
        while layout and following == layout and at < len(lines):
            if (parsed := self._reader.parse(lines, at, layout, more_may_come=more_may_come)) is None:
                break
            spans[at] = lines[at : at + parsed.lines]
            for line in spans[at]:
                chain = chained(chain, line)
            if parsed.cells is not None:
                rows[at] = Row(parsed.cells, f"f{chain[:24]}")
            elif parsed.cause:
                causes[at] = parsed.cause
            at, following = at + parsed.lines, parsed.layout or layout
        if not at:
            return 0
        if not tape.advance(lines[:at], chain, following):
            return None
        separator = layout.separator if layout else ""
        converted = self._converter.convert(rows, time.time(), Notation(not separator, separator in ("", ",", "::")))
        stored = self._converter.store(converted)
        rejects = [
            Reject(f"{part.path}, line {first + index}", cause, self._text(b"".join(spans[index])))
            for index, cause in sorted((causes | converted.causes).items())
        ]
        keep(self._project, self._bookmark, rejects, "bad line")
        self._saved.layout = following or self._saved.layout
        self._note(part, tape)
        self._save(stored=stored, duplicates=len(converted.records) - stored, rejected=len(rejects))
        return at

    def _text(self, content: bytes) -> str:
        return content.rstrip(b"\r\n").decode(self._encoding, "backslashreplace")

    def _note(self, part: Part, tape: Tape, *, finished: bool = False) -> None:
        inode, version = part.status.st_ino, part.version if finished else None
        self._now[inode] = replace(tape.cursor, inode=inode, finished=version, is_current=part.is_current)
        self._left[inode] = max(part.status.st_size - tape.cursor.offset, 0) if not finished else 0
        self._place = f"{part.path.name}, line {tape.cursor.line:,}"

    def _save(self, **counts: int) -> None:
        self._saved.files = list(dict.fromkeys(each for each in (*self._now.values(), *self._known) if each.line))
        self._bookmark.advance(self._saved, self._place, counted(sum(self._left.values()), "byte"), **counts)


def _fill(lines: list[bytes], tape: Tape, is_final: bool) -> bool:
    """Adds whole lines, and says whether the file has no more of them for now."""
    size = 0
    for line in islice(iter(tape.line, b""), BATCH_LINES):
        if not (line.endswith(b"\n") or len(line) == LINE_BYTES):
            lines += [line] if is_final else []
            return True
        lines.append(line)
        if (size := size + len(line)) > BATCH_BYTES:
            return False
    return size == 0 or len(lines) < BATCH_LINES


def file_checks(spec: FileInput, settings: Settings) -> Iterator[Check]:
    reader, layout = LineReader(spec, settings), None
    with closing(Parts(spec)) as parts:
        try:
            found = parts.look(())
        except OSError as error:
            cure = "Check the path, and let the account that runs nextpick read the folder and its files."
            yield Check("file", "failed", f"{error.filename} cannot be read: {error.strerror}.", cure)
            return
        if not any(part.is_current for part in found):
            yield Check("file", "warning", f"{parts.path} does not exist.", "Check the path, or start its writer.")
            return
        for part in found:
            with suppress(*UNFINISHED):
                (tape := Tape(part.file)).find(())
                lines = [line for line in islice(iter(tape.line, b""), HEAD_ROWS) if line.endswith(b"\n")]
                layout, _ = reader.layout(lines, str(part.path), layout) or (layout, 0)
        form = "empty" if layout is None else "delimited" if layout.separator else "JSON Lines"
        yield Check("file", "ok", f"{parts.path} is {form}, with {counted(len(found) - 1, 'rotated file')}")
