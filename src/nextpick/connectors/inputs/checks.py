"""What `nextpick doctor` says of a project's inputs."""

from collections.abc import Iterator

from nextpick.core.checks import Check
from nextpick.core.errors import NextpickError
from nextpick.core.extras import needing_extra
from nextpick.core.input_settings import FileInput, Input, KafkaInput, MysqlInput
from nextpick.core.settings import Settings


def checks(settings: Settings) -> Iterator[Check]:
    for name, spec in settings.inputs.by_name().items():
        subject = f'input "{name}"'
        try:
            for check in _checks(spec, settings):
                yield Check(f"{subject}: {check.subject}", check.verdict, check.found, check.cure)
        except NextpickError as error:
            yield Check(subject, "failed", str(error), "Check the source, and this input's settings in nextpick.toml.")


def _checks(spec: Input, settings: Settings) -> Iterator[Check]:
    from nextpick.connectors.inputs.conversion import import_options

    match spec:
        case FileInput():
            from nextpick.connectors.inputs.logs.following import file_checks

            return file_checks(spec, settings)
        case KafkaInput():
            with needing_extra("kafka", "A Kafka input"):
                from nextpick.connectors.inputs.kafka.cluster import topic_checks
            import_options(spec, settings)
            return topic_checks(spec)
        case MysqlInput():
            with needing_extra("mysql", "A MySQL input"):
                from nextpick.connectors.inputs.mysql.checks import database_checks
            return database_checks(spec)
