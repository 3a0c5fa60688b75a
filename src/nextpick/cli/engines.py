"""The options that choose between this machine and Spark."""

from typing import Annotated

import typer
from msgspec.structs import replace

from nextpick.core.errors import InvalidInput
from nextpick.core.settings import Settings
from nextpick.core.spark_settings import EngineName

EngineOption = Annotated[
    EngineName | None, typer.Option(help="Where the work runs. Unset, the settings say, or local.")
]
MasterOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Spark's master, such as spark://host:7077. It implies --engine spark."),
]


def with_engine(settings: Settings, engine: EngineName | None, master: str | None) -> Settings:
    if master == "":
        raise InvalidInput("--master is empty. Give it a URL such as spark://host:7077, or leave it out.")
    if master and engine == "local":
        raise InvalidInput("--master is for Spark. Use --engine spark, or leave --master out.")
    chosen = engine or ("spark" if master else settings.spark.engine)
    return replace(settings, spark=replace(settings.spark, engine=chosen, master=master or settings.spark.master))
