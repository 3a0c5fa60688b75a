"""PostgreSQL, from Debian."""

import signal
import subprocess
from pathlib import Path

from testbed.packages import from_debian
from testbed.server import Server


def _programs() -> Path | None:
    return next((path.parent for path in sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)), None)


class Postgres(Server):
    name, instead_of_root = "postgres", "postgres"

    @classmethod
    def is_installed(cls) -> bool:
        return _programs() is not None

    @classmethod
    def install(cls) -> None:
        from_debian("postgresql")

    @property
    def url(self) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def prepare(self) -> None:
        self.run(_programs() / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def launch(self) -> None:
        self._main = self.spawn(
            _programs() / "postgres", "-D", "data", "-p", self.port, "-h", "127.0.0.1", "-k", self.folder, "-N", 300
        )

    def is_ready(self) -> bool:
        asking = [_programs() / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        return subprocess.run(asking, check=False).returncode == 0

    def kill(self) -> None:
        # Its children leave the process group. This signal ends them all at once, as a crash would.
        if main := vars(self).pop("_main", None):
            main.send_signal(signal.SIGQUIT)
            main.wait()
        super().kill()


SERVER = Postgres
