"""Items and users. A write changes only the fields that Gorse has a place for, so those sent to /v1 stay."""

from collections.abc import Sequence
from typing import Any

from nextpick.api.gorse.calls import Call, affected, cursor_for
from nextpick.api.gorse.directory import documents_after
from nextpick.connectors.gorse.documents import FIELD_TYPES, changed_fields, shown, whole_fields
from nextpick.connectors.gorse.labels import label_fields, labels_of
from nextpick.connectors.gorse.wire import Item, ItemPatch, User, UserPatch
from nextpick.control.documents import delete_document
from nextpick.core import limits
from nextpick.core.errors import InvalidInput, NotFound
from nextpick.core.fields import as_list
from nextpick.core.intake import check_field_names, edit_record
from nextpick.core.records import Declaration, Fields, Record, Subject
from nextpick.engine.list_values import check_list_values
from nextpick.search.request import QUERY_LENGTH, Search


def replace(subject: Subject, call: Call) -> dict[str, int]:
    if subject == "item":
        sent = call.records(Item, "Item", lambda item: (str(item.item_id), whole_fields(item)))
    else:
        sent = call.records(User, "User", lambda user: (str(user.user_id), whole_fields(user)))
    _write(subject, call, sent)
    return affected(len(sent))


def change(subject: Subject, call: Call) -> dict[str, int]:
    if subject == "item":
        patches = call.records(ItemPatch, "Item", changed_fields)
    else:
        patches = call.records(UserPatch, "User", changed_fields)
    if len(patches) != 1:
        raise InvalidInput('The body must be one object, such as {"Comment": "new"}.')
    # Gorse does not refuse a change to something unknown either, and does not create it.
    if call.project.follower.document(subject, call.names["id"]) is None:
        return affected(0)
    _write(subject, call, [(call.names["id"], patches[0])])
    return affected(1)


def read(subject: Subject, call: Call) -> dict[str, Any]:
    return shown(subject, call.names["id"], _fields(subject, call))


def remove(subject: Subject, call: Call) -> dict[str, int]:
    # A tombstone for an unknown item would keep it out of every list once feedback names it.
    if subject == "user" or call.project.follower.document(subject, call.names["id"]) is not None:
        delete_document(call.project, subject, call.names["id"], call.now)
    return affected(1)


def page(subject: Subject, call: Call) -> dict[str, Any]:
    if subject == "item" and call.text("q"):
        return {"Cursor": "", "Items": _found(call)}
    count = call.page_size()
    found = documents_after(call.project, subject, call.after(), count + 1)
    return {
        "Cursor": cursor_for(found[count - 1][0]) if len(found) > count else "",
        f"{subject.capitalize()}s": [shown(subject, id, fields) for id, fields in found[:count]],
    }


def change_category(call: Call) -> dict[str, int]:
    category, current = call.names["category"], as_list(_fields("item", call).get("category"))
    others = [name for name in current if name != category]
    wanted = others if call.request.method == "DELETE" else current if category in current else [*current, category]
    if wanted != current:
        _write("item", call, [(call.names["id"], {"category": wanted})])
    return affected(1)


def _found(call: Call) -> list[dict[str, Any]]:
    if len(words := call.text("q")) > QUERY_LENGTH:
        raise InvalidInput(f'"q" has over {QUERY_LENGTH:,} characters, which is the limit.')
    asked = Search(q=words, count=min(call.page_size(), limits.COUNT))
    hits = call.project.search(asked, asked.request(), call.now).items
    return [shown("item", hit.id, call.project.follower.document("item", hit.id) or {}) for hit in hits]


def _fields(subject: Subject, call: Call) -> Fields:
    if (fields := call.project.follower.document(subject, call.names["id"])) is None:
        raise NotFound(f'The {subject} "{call.names["id"]}" is unknown or deleted.')
    return fields


def _write(subject: Subject, call: Call, sent: Sequence[tuple[str, Fields]]) -> None:
    follower = call.project.follower
    known = follower.field_types(subject)
    used = {name for _, fields in sent for name, value in fields.items() if value is not None}
    new = {name: kind for name, kind in FIELD_TYPES.items() if name in used and name not in known}
    check_field_names(list(new), len(known))
    types = known | new
    records: list[Record] = [Declaration(subject, new)] if new else []
    for index, (id, fields) in enumerate(sent):
        current = follower.document(subject, id)
        if current and "labels" in fields and "vector" in current and "vector" in label_fields(labels_of(current)):
            # It came with the labels that are being replaced.
            fields = {"vector": None} | fields
        try:
            records.append(edit_record(subject, {"id": id, **fields}, types, call.now, partial=current is not None))
        except InvalidInput as error:
            raise type(error)(f"{subject.capitalize()} at index {index}: {error}") from None
    check_list_values(follower, records, types)
    call.project.log.append(records)
