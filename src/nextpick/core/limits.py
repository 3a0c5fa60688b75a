"""The stated limits on input. docs/limits.md lists them for users."""

ID_LENGTH = 512
FIELD_NAME_LENGTH = 128
FIELDS = 500
TEXT_LENGTH = 1_000_000
EVENT_TEXT_LENGTH = 10_000
LIST_VALUES = 10_000
# That items have now, in one field.
DISTINCT_LIST_VALUES = 5_000_000
VECTOR_LENGTH = 4096
RECORDS_PER_REQUEST = 100_000
BODY_BYTES = 64 * 1024 * 1024
# In one body, message or line: twenty for each record of the longest list.
JSON_CONTAINERS = 2_000_000
COUNT = 1000
CONTEXT_ITEMS = 1000
EXCLUDED_ITEMS = 100_000
# A profile keeps one bit for each type.
EVENT_TYPES = 64
# Event values are summed in single precision, and must stay finite there.
EVENT_VALUE = 1e15
