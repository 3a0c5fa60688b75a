"""Training, as the command and a server's job both run it."""

import time

from nextpick.cli.collecting import collecting_seldom
from nextpick.control.project import Project
from nextpick.core.errors import Conflict
from nextpick.core.progress import Progress
from nextpick.core.settings import Settings
from nextpick.training.train import Outcome, train


def train_in_turn(project: Project, settings: Settings, progress: Progress) -> Outcome:
    while True:
        try:
            with project.models.training(), collecting_seldom():
                return train(settings, project.log, project.folder, progress)
        except Conflict:
            # Usually a server's background run, which may not include what was just imported.
            progress("Waiting for another training run to end", 0, None)
            time.sleep(1)
