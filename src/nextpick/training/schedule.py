"""When a server retrains by itself."""

from pathlib import Path

from nextpick.core.settings import Settings
from nextpick.core.times import parse_duration
from nextpick.models.registry import ModelRegistry
from nextpick.storage.log import EventLog


def is_due(settings: Settings, log: EventLog, folder: Path, now: float) -> bool:
    """Counts from the last run, live or not, so that a rollback or a refused model does not start another."""
    training, registry = settings.training, ModelRegistry(folder)
    if registry.has_lost_live():
        return log.census().events > 0
    models = registry.list()
    if not models:
        return log.last_position() >= training.min_new_records and log.census().events > 0
    last = models[0]
    new = log.last_position() - last.position
    enough = new >= max(training.min_new_records, training.min_new_share * last.position)
    return enough or (new > 0 and now - last.created >= parse_duration(training.max_age))
