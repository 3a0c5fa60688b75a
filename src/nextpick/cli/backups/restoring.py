"""Puts a backup in a data folder. The folder is unchanged until all of the backup is unpacked, checked and opened."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import mkdtemp

from msgspec.structs import replace as with_changes

from nextpick.backends.opening import CONTROL_FILE, opened_project
from nextpick.cli.backups.drafts import draft_in
from nextpick.cli.backups.packing import Contents, contents_of, unpack
from nextpick.cli.backups.taking import refuse_remote
from nextpick.cli.backups.withdrawals import repeat_erasures, repeat_revocations
from nextpick.cli.folder_locks import held_alone
from nextpick.cli.formats import refuse_newer
from nextpick.cli.layout import project_folder, project_names, settings_in
from nextpick.cli.placement import PLACEMENT_FILE
from nextpick.cli.settings_file import SETTINGS_FILE
from nextpick.control.erasure import purge
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import Conflict, InvalidInput, NotFound
from nextpick.core.progress import Progress
from nextpick.storage.manifests import sync_folder

REPLACED = "before-restore-"

# The settings go first and come last, since a folder without them is no project.
_OWN = (SETTINGS_FILE, PLACEMENT_FILE, f"{CONTROL_FILE}*", "projects", "run")
# In the folder of former files, for as long as they are being moved.
_UNFINISHED = "unfinished"
_RELEASE_WAIT = 2.0


def restore(file: Path, root: Path, progress: Progress, *, replace: bool) -> tuple[Contents, list[str]]:
    """Also gives what the operator has to know or to do."""
    contents_of(file)
    if (root / "projects").resolve() in file.resolve().parents:
        raise InvalidInput(f"{file} is among the files that it would replace. Move it out of {root / 'projects'}.")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            for folder in (root, *root.glob("projects/*/")):
                stack.enter_context(held_alone(folder, _RELEASE_WAIT))
        except TimeoutError:
            raise Conflict(f"A server or a command is using {root}. Stop it, or choose another --dir.") from None
        if _own_entries(root) and not replace:
            raise Conflict(
                f"{root} already holds a project, and is unchanged. Choose another --dir, or add --replace to set its "
                "files aside and restore in their place."
            )
        with suppress(InvalidInput, NotFound):
            if (urls := settings_in(root).backends).database or urls.state:
                raise Conflict(f"{root} keeps its data on other servers. Restore to an empty folder, with --dir.")
        draft = stack.enter_context(draft_in(root))
        contents = unpack(file, draft, progress)
        notes = _prepare(draft, root, contents, progress)
        for aside in _swap(draft, root):
            notes.append(f"The former files are in {aside}. Erasure does not reach them: delete them once all is well.")
    return contents, notes


def _prepare(draft: Path, root: Path, contents: Contents, progress: Progress) -> list[str]:
    refuse_newer(draft)
    urls = settings_in(draft).backends
    refuse_remote(urls, root)
    notes = repeat_revocations(_holder_of(CONTROL_FILE, root), draft)
    for name in project_names(draft):
        settings, folder = (
            with_changes(settings_in(draft, name), backends=BackendSettings()),
            project_folder(draft, name),
        )
        for private in (folder / "checkpoints", folder / "models"):
            private.mkdir(mode=0o700, exist_ok=True)
        with opened_project(draft, name, folder, settings) as project:
            former = project_folder(_holder_of("projects", root), name)
            notes += repeat_erasures(former, project, contents.created, progress)
            purge(project)
        if settings.warehouse.path is not None:
            notes.append(f'Delete the warehouse of "{name}", which is ahead of its log, before you start a server.')
    if urls.search:
        notes.append("Run `nextpick search --rebuild` for each project, since OpenSearch is ahead of the log.")
    if urls.posts:
        notes.append("Drop each project's table of posts in HBase, which is ahead of the log. It fills again.")
    return notes


def _own_entries(root: Path) -> list[Path]:
    return [path for pattern in _OWN for path in sorted(root.glob(pattern))]


def _cut_short(root: Path) -> list[Path]:
    """Where restores that did not finish were putting the former files, oldest first."""
    marks = sorted(root.glob(f"{REPLACED}*/{_UNFINISHED}"), key=lambda mark: mark.stat().st_mtime_ns)
    return [mark.parent for mark in marks]


def _holder_of(entry: str, root: Path) -> Path:
    return next((folder for folder in (root, *_cut_short(root)) if (folder / entry).exists()), root)


def _swap(draft: Path, root: Path) -> list[Path]:
    """Entry by entry, since the folder itself may be a mounted volume. Gives where the former ones went."""
    asides = _cut_short(root)
    if former := _own_entries(root):
        # What a restore began to set aside is completed, so that the former files still open as a project.
        if not asides or any((asides[-1] / path.name).exists() for path in former):
            asides.append(Path(mkdtemp(prefix=f"{REPLACED}{time.strftime('%Y-%m-%d', time.gmtime())}-", dir=root)))
            (asides[-1] / _UNFINISHED).touch()
        for path in former:
            path.rename(asides[-1] / path.name)
        sync_folder(asides[-1])
    for path in reversed(_own_entries(draft)):
        sync_folder(root)
        path.rename(root / path.name)
    sync_folder(root)
    for aside in asides:
        (aside / _UNFINISHED).unlink()
    return asides
