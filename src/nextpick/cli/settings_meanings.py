"""Settings that have the right type, and yet name something that does not exist."""

from collections.abc import Callable, Iterator
from functools import partial

from nextpick.connectors.files.options import ImportOptions
from nextpick.core.errors import InvalidInput
from nextpick.core.input_settings import FileInput, MysqlInput
from nextpick.core.intake import event_type, type_names
from nextpick.core.settings import Settings
from nextpick.core.times import parse_duration


def first_mistake(settings: Settings) -> tuple[tuple[str, ...], str] | None:
    """A key, and what is wrong with its value."""
    for key, check in _checks(settings):
        try:
            check()
        except InvalidInput as error:
            return key, str(error).removeprefix(f"--{key[-1]} ")
    return None


def _checks(settings: Settings) -> Iterator[tuple[tuple[str, ...], Callable[[], object]]]:
    names = type_names(settings)
    yield ("training", "max_age"), partial(parse_duration, settings.training.max_age)
    for key in ("account_events", "server_events"):
        for name in getattr(settings.access, key):
            yield ("access", key), partial(_own_name, name, names)
    for name, count in settings.warehouse.counts.items():
        yield ("warehouse", "counts", name, "type"), partial(event_type, count.type, names)
    for kind in ("kafka", "file", "mysql"):
        for name, source in getattr(settings.inputs, kind).items():
            yield ("inputs", kind, name, "timezone"), partial(ImportOptions, timezone=source.timezone)
            if isinstance(source, FileInput):
                yield ("inputs", kind, name, "encoding"), partial(ImportOptions, encoding=source.encoding)
            if not isinstance(source, MysqlInput) and source.type is not None:
                yield ("inputs", kind, name, "type"), partial(event_type, source.type, names)


def _own_name(name: str, names: dict[str, str]) -> None:
    """Under any other spelling, the type would stay open to every public key."""
    if (own := event_type(name, names)) != name:
        raise InvalidInput(f'write "{name}" as "{own}".')
