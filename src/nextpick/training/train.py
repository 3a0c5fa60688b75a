"""One training run: read the log, learn, and publish unless the live model is clearly better."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import joblib
import msgspec
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from nextpick.core.errors import Conflict, Unavailable
from nextpick.core.progress import Progress, silently
from nextpick.core.settings import Settings
from nextpick.evaluation.history import read_history
from nextpick.models.model import Model
from nextpick.models.registry import ModelRegistry
from nextpick.storage.log import EventLog
from nextpick.storage.manifests import Damaged
from nextpick.training.learning import Learned, learn
from nextpick.training.spark.cluster import cluster_for

# A model is clearly worse when it trails by this many standard errors.
CLEARLY = 2.5


class Outcome(NamedTuple):
    name: str
    published: bool
    notes: list[str]


def train(settings: Settings, log: EventLog, folder: Path, progress: Progress = silently) -> Outcome:
    """A run that fails, or is killed, changes nothing."""
    registry = ModelRegistry(folder)
    try:
        registry.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(registry.folder / "lock").acquire(blocking=False):
            return _train(settings, log, folder, progress)
    except Timeout:
        raise Conflict("Another training run is under way. Wait for it to end.") from None
    except OSError as error:
        raise Unavailable(f"The model could not be stored in {registry.folder}: {error.strerror}.") from error


def training_threads(settings: Settings) -> int:
    """joblib counts the cores that a container may really use."""
    return settings.training.threads or min(16, int(joblib.cpu_count()))


def _learn(settings: Settings, log: EventLog, folder: Path, incumbent: Model | None, progress: Progress) -> Learned:
    if settings.spark.engine == "spark":
        progress("Starting Spark", 0, None)
        with cluster_for(settings, folder, "train") as cluster:
            from nextpick.training.spark.learning import learn_on

            progress("Starting Spark", 1, 1)
            return learn_on(cluster, settings, log, incumbent, progress)
    # BLAS threads spin while they wait for each other, so on a busy machine one inverse would take minutes.
    # The other libraries are told how many threads to use.
    with threadpool_limits(1):
        return learn(settings, read_history(settings, log, progress), training_threads(settings), incumbent, progress)


def _train(settings: Settings, log: EventLog, folder: Path, progress: Progress) -> Outcome:
    registry, incumbent = ModelRegistry(folder), None
    if live := registry.live_name():
        with suppress(Damaged):
            incumbent = Model.load(registry.folder / live)
    model, lead = _learn(settings, log, folder, incumbent, progress)

    name, notes = registry.next_name(), list(model.about.notes)
    published = lead is None or lead[0] + CLEARLY * lead[1] >= 0
    if lead and not published:
        notes.append(
            f"On recent events its NDCG is {-lead[0]:.4f} ± {lead[1]:.4f} below model {live}, which stays live. "
            f"To use it all the same, run: nextpick models rollback {name}"
        )
    about = msgspec.structs.replace(model.about, created=time.time(), published=published, notes=notes)
    replace(model, about=about).save(registry.folder / name)
    if published:
        registry.publish(name)
    registry.prune(settings.training.keep_models)
    return Outcome(name, published, notes)
