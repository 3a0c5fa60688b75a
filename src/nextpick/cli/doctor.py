"""`nextpick doctor`."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import typer

from nextpick.cli.failures import explained
from nextpick.cli.layout import project_folder, project_names, settings_in, settings_path
from nextpick.cli.output import AsJson, print_json, say
from nextpick.cli.wiring import backends_in, data_folder, project_in
from nextpick.core.checks import Check
from nextpick.core.errors import InvalidInput
from nextpick.core.extras import needing_extra, require_extra
from nextpick.storage.flushing import require_whole_log

# By a URL's scheme: the package in `backends`, whose extra has the same name.
_PACKAGES = {"postgresql": "postgres", "rediss": "redis", "http": "opensearch", "https": "opensearch"}
_LITTLE_SPACE = 2**30


def doctor_command(context: typer.Context, as_json: AsJson = False) -> None:
    """Check the settings, the disk and each connection, and name the cure for what is wrong."""
    root, found = data_folder(context), []
    settings_path(root, must_exist=True)
    for check in examine(root):
        found.append(check)
        if not as_json:
            say(f"{check.verdict:8}{check.subject}: {check.found}" + (f"\n{'':8}{check.cure}" if check.cure else ""))
    if as_json:
        print_json(found)
    if failed := sum(check.verdict == "failed" for check in found):
        raise InvalidInput(f"{failed} of {len(found)} checks failed.")


def examine(root: Path) -> Iterator[Check]:
    """A project is opened only if all that it rests on is sound, so that one fault is reported once."""
    is_sound = True
    for check in (*_tried("Data folder", partial(_folder, root)), *_tried("Settings", partial(_backends, root))):
        is_sound &= check.verdict != "failed"
        yield check
    for name in project_names(root) if is_sound else ():
        yield from _tried(f"Project {name}", partial(_project, root, name))


def _tried(subject: str, look: Callable[[], Iterable[Check]]) -> Iterator[Check]:
    try:
        yield from look()
    except Exception as error:  # noqa: BLE001 (it is the finding)
        cause, _, cure = explained(error).partition(". ")
        yield Check(subject, "failed", cause, cure)


def _folder(root: Path) -> Iterator[Check]:
    from nextpick.cli.backups.restoring import REPLACED
    from nextpick.cli.migration import ORIGINALS

    free = shutil.disk_usage(root).free
    if not os.access(root, os.W_OK):
        yield Check(
            "Data folder", "failed", f"{root} cannot be written", "Run as its owner, or change its permissions."
        )
    else:
        cure = "Free some space: a full disk refuses writes." if free < _LITTLE_SPACE else ""
        yield Check("Data folder", "warning" if cure else "ok", f"{root}, with {free / 2**30:.1f} GB free", cure)
    for left in (*root.glob(ORIGINALS), *sorted(root.glob(f"{REPLACED}*"))):
        yield Check("Data folder", "warning", f"Erasure does not reach {left}", "Delete it once all is well.")


def _backends(root: Path) -> Iterator[Check]:
    settings_in(root)
    urls = backends_in(root)
    yield Check("Settings", "ok", str(settings_path(root)))
    for url in dict.fromkeys(filter(None, (urls.database, urls.log, urls.state, urls.search, urls.posts))):
        scheme = url.partition("://")[0]
        yield from _tried(package := _PACKAGES.get(scheme, scheme), partial(_server, package, url))


def _server(package: str, url: str) -> Iterable[Check]:
    with needing_extra(package, "It"):
        checks: Callable[[str], Iterable[Check]] = import_module(f"nextpick.backends.{package}.checks").checks
    return checks(url)


def _project(root: Path, name: str) -> Iterator[Check]:
    from nextpick.cli.mending import check_log, mend_state
    from nextpick.connectors.inputs.checks import checks

    if not (urls := backends_in(root)).database:
        check_log(folder := project_folder(root, name))
        if not urls.state and mend_state(folder, settings_in(root, name)):
            yield Check(f"Project {name}", "warning", "The state store was damaged, and is rebuilt", "Check the disk.")
    with project_in(root, name=name) as project:
        require_whole_log(project.log, project.store)
        live = next((model.name for model in project.models.list() if model.live), None)
        found = f"The log is at {project.log.last_position():,}, and {f'model {live}' if live else 'no model'} is live"
        yield Check(f"Project {name}", "ok", found)
        if project.settings.text.model:
            require_extra("embeddings", "A pretrained model", "sentence_transformers")
        yield from checks(project.settings)
