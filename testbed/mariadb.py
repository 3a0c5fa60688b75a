"""MariaDB with a binlog that change capture can follow, from Debian."""

import getpass

from testbed.packages import from_debian, program
from testbed.server import Server


class MariaDB(Server):
    name = "mariadb"

    @classmethod
    def is_installed(cls) -> bool:
        return program("mariadbd") is not None

    @classmethod
    def install(cls) -> None:
        from_debian("mariadb-server")

    @property
    def url(self) -> str:
        return f"mysql://root@127.0.0.1:{self.port}"

    def prepare(self) -> None:
        self.run("mariadb-install-db", *self._options(), "--auth-root-authentication-method=normal", "--skip-test-db")

    def launch(self) -> None:
        listening = (f"--socket={self.folder}/s", "--bind-address=127.0.0.1", f"--port={self.port}")
        binlog = ("--server-id=1", "--log-bin=bin", "--binlog-format=ROW", "--binlog-row-metadata=FULL")
        self.spawn(program("mariadbd"), *self._options(), *listening, *binlog)

    def is_ready(self) -> bool:
        import pymysql

        try:
            pymysql.connect(host="127.0.0.1", port=self.port, user="root", read_timeout=5).close()
        except pymysql.OperationalError:
            return False
        return True

    def _options(self) -> tuple[str, ...]:
        data = f"--datadir={self.folder}/data"
        return "--no-defaults", f"--user={getpass.getuser()}", data, "--innodb-log-file-size=8M"


SERVER = MariaDB
