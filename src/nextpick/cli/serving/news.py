"""What a server runs for news beside its HTTP workers: crawlers, pretrained text models, and Thrift."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from nextpick.cli.serving.crawling import Crawlers
from nextpick.cli.serving.embedding import Embedders
from nextpick.cli.serving.thrift import speaking_thrift
from nextpick.cli.wiring import control_in, settings_in

_CHECK_INTERVAL = 0.5


@contextmanager
def news_services(root: Path, host: str, thrift_port: int | None) -> Iterator[None]:
    settings = settings_in(root)
    with (
        control_in(root) as database,
        Crawlers(root, database, settings.operations).tending("Starting a crawler", _CHECK_INTERVAL),
        Embedders(root, settings.operations).tending("Starting a text model", _CHECK_INTERVAL),
        nullcontext() if thrift_port is None else speaking_thrift(root, settings, host, thrift_port),
    ):
        yield
