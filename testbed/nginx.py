"""nginx from Debian, with the configuration in deploy/."""

from pathlib import Path

from testbed.packages import from_debian, program
from testbed.server import Server

CONFIGURATION = Path(__file__).parent.parent / "deploy" / "nginx.conf"
_BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx(Server):
    name, instead_of_root = "nginx", "nobody"

    def __init__(self, ports: tuple[int, int] = (8700, 8701)) -> None:
        """`ports` are those of the two servers behind it."""
        super().__init__()
        self._ports = ports

    @classmethod
    def is_installed(cls) -> bool:
        return program("nginx") is not None

    @classmethod
    def install(cls) -> None:
        from_debian("nginx")

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def prepare(self) -> None:
        """Only addresses and folders are changed."""
        text = CONFIGURATION.read_text().replace("listen 8080", f"listen 127.0.0.1:{self.port}")
        for number, port in enumerate(self._ports, start=1):
            text = text.replace(f"nextpick-{number}:8700", f"127.0.0.1:{port}")
        buffers = "".join(f"{kind}_temp_path {self.folder / kind};" for kind in _BUFFERS)
        (self.folder / "nginx.conf").write_text(text.replace("\nhttp {", f"\nhttp {{ {buffers}"))

    def launch(self) -> None:
        self.spawn(program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off;")


SERVER = Nginx
