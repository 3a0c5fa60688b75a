"""Names the extra to install, and the command for it, where an optional library is missing."""

import json
import shlex
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path

from nextpick.core.errors import InvalidInput


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Put it around the import."""
    try:
        yield
    except ModuleNotFoundError as error:
        cure = how_to_install(extra, next(iter(distributions(name="nextpick")), None), Path(sys.prefix))
        raise InvalidInput(
            f'{purpose} needs the extra "{extra}", since {error.name} is not installed. {cure}'
        ) from None


def require_extra(extra: str, purpose: str, module: str) -> None:
    """For a module that only another process will import."""
    with needing_extra(extra, purpose):
        if find_spec(module) is None:
            raise ModuleNotFoundError(name=module)


def how_to_install(extra: str, installed: Distribution | None, environment: Path) -> str:
    """The package is on no index, so the command names the place that this copy came from."""
    if installed is None or (origin := _origin(installed)) is None:
        return f'In a clone of nextpick, run `uv sync --inexact --extra {extra}` or `pip install ".[{extra}]"`.'
    python, extras = str(environment / "bin" / "python"), {extra}
    if (receipt := environment / "uv-receipt.toml").exists():
        # This makes the environment anew, and would drop any extra that it does not name.
        extras.update(tomllib.loads(receipt.read_text(encoding="utf-8"))["tool"]["requirements"][0].get("extras", ()))
        command = ["uv", "tool", "install", "--python", str(Path(python).resolve())]
    elif (installed.read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", python]
    else:
        command = [python, "-m", "pip", "install"]
    command.append(f"nextpick[{','.join(sorted(extras))}] @ {origin}")
    return f"Run `{shlex.join(command)}`."


def _origin(installed: Distribution) -> str | None:
    """From the installer's record (PEP 610), which holds no password."""
    match json.loads(installed.read_text("direct_url.json") or "{}"):
        case {"dir_info": {"editable": True}}:
            return None
        case {"url": url, "vcs_info": {"vcs": vcs, "commit_id": commit}}:
            return f"{vcs}+{url}@{commit}"
        case {"url": str(url)}:
            return url
    return None
