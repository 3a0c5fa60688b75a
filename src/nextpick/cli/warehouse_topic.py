"""Says the Kafka log's address in the words of Spark's connector, which uses Kafka's Java client."""

from typing import TYPE_CHECKING

from nextpick.control.project import Project
from nextpick.core.backend_settings import expanded
from nextpick.core.errors import InvalidInput
from nextpick.core.extras import needing_extra

if TYPE_CHECKING:
    from nextpick.warehouse.spark.messages import Topic

# Left alone, Spark tries for four minutes before it says that no broker answers.
_PATIENCE = {
    "kafka.default.api.timeout.ms": "15000",
    "kafka.request.timeout.ms": "10000",
    "fetchOffset.numRetries": "1",
}


def topic_of(project: Project) -> "Topic":
    from nextpick.backends.kafka.address import Address

    if (url := project.settings.backends.log) is None:
        raise InvalidInput("There is no topic to stream: [backends] has no `log`. Use `nextpick warehouse sync`.")
    with needing_extra("spark", "The streaming job"):
        from nextpick.warehouse.spark.messages import Topic

    address = Address.of(expanded(url))
    given = address.options
    java = {name: given[name] for name in ("bootstrap.servers", "security.protocol", "sasl.mechanism") if name in given}
    if "sasl.username" in given:
        module = "plain.PlainLoginModule" if given.get("sasl.mechanism") == "PLAIN" else "scram.ScramLoginModule"
        login = f"username={_quoted(given['sasl.username'])} password={_quoted(given.get('sasl.password', ''))}"
        java["sasl.jaas.config"] = f"org.apache.kafka.common.security.{module} required {login};"
    if "ssl.ca.location" in given:
        java |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": given["ssl.ca.location"]}
    own = {name: expanded(value) for name, value in project.settings.warehouse.kafka.items()}
    return Topic(
        address.topic(project.name), _PATIENCE | {f"kafka.{name}": value for name, value in java.items()} | own
    )


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
