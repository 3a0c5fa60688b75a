"""/v1/items and /v1/users, which work alike."""

import time
from typing import Any

import msgspec
from litestar import Router, delete, get, patch, post

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.bodies import decode, decode_records, read_body
from nextpick.api.http.openapi import Body
from nextpick.api.http.path_segments import id_in
from nextpick.api.http.reading import in_reader_thread, is_remote
from nextpick.api.http.writing import in_writer_thread
from nextpick.control.documents import delete_document, write_documents
from nextpick.core.errors import InvalidInput, NotFound
from nextpick.core.intake import Id, checked_id
from nextpick.core.records import Fields, Subject

_one = msgspec.json.Decoder(Fields)
_one_or_many = msgspec.json.Decoder(Fields | list[Fields])

_WHOLE: dict[str, Fields] = {
    "item": {"id": "007", "title": "Gala apples", "category": ["fruit"], "price": 3.5},
    "user": {"id": "ann", "region": "north"},
}
_CHANGE: dict[str, Fields] = {"item": {"available": False}, "user": {"region": "south"}}
_DELETING = {
    "item": "It leaves every list at once. Later events do not bring it back; a POST does.",
    "user": "Erases all that is kept about them and their guests, from every answer at once. This cannot be undone.",
}


class Document(msgspec.Struct):
    """An id, and any other fields: text, number, boolean, date, list of text, or a point with `lat` and `lon`."""

    id: Id


class Accepted(msgspec.Struct):
    accepted: int


def router_for(subject: Subject) -> Router:
    path, noun = f"/v1/{subject}s", subject.capitalize()
    whole = Body(Document | list[Document], [_WHOLE[subject]])
    changes = Body(whole.type, [{"id": _WHOLE[subject]["id"], **_CHANGE[subject]}])

    async def write_many(request: HttpRequest, *, partial: bool) -> Accepted:
        body = await read_body(request)

        def write() -> Accepted:
            documents = decode_records(body, _one_or_many, noun)
            write_documents(request.auth.project, subject, documents, time.time(), partial=partial)
            return Accepted(len(documents))

        return await in_writer_thread(write)

    @post(summary=f"Create or replace {subject}s", status_code=200, takes=whole)
    async def replace(request: HttpRequest) -> Accepted:
        """One or a list. Each replaces all the fields stored under its id. One bad record refuses the whole list."""
        return await write_many(request, partial=False)

    @patch(summary=f"Change fields of several {subject}s", takes=changes)
    async def change_many(request: HttpRequest) -> Accepted:
        """Changes only the fields named, and null removes one. An unknown or deleted id refuses the whole list."""
        return await write_many(request, partial=True)

    @get("/{id:path}", summary=f"Read one {subject}")
    async def read(request: HttpRequest) -> dict[str, Any]:
        """One that only events have named has just its id."""
        id = id_in(request, path)
        follower = request.auth.project.follower
        # Waiting for a catch-up on the event loop would make every other request miss its deadline too.
        if not is_remote(request.auth.project) and follower.is_ready():
            fields = follower.document(subject, id)
        else:
            fields = await in_reader_thread(lambda: follower.document(subject, id))
        if fields is None:
            raise NotFound(f'The {subject} "{id}" is unknown or deleted.')
        return {"id": id, **fields}

    @patch("/{id:path}", summary=f"Change fields of one {subject}", takes=Body(Fields, _CHANGE[subject]))
    async def change(request: HttpRequest) -> Accepted:
        """Changes only the fields named, and null removes one. It never creates or revives."""
        id, body = id_in(request, path), await read_body(request)

        def write() -> Accepted:
            document = {"id": id} | decode(body, _one, noun)
            if (other := checked_id(document["id"])) != id:
                raise InvalidInput(f'The body has the id "{other}" and the path has "{id}". An id cannot change.')
            write_documents(request.auth.project, subject, [document], time.time(), partial=True)
            return Accepted(1)

        return await in_writer_thread(write)

    @delete("/{id:path}", summary=f"Delete one {subject}", description=_DELETING[subject])
    async def remove(request: HttpRequest) -> None:
        id = id_in(request, path)
        await in_writer_thread(lambda: delete_document(request.auth.project, subject, id, time.time()))

    handlers = [replace, change_many, read, change, remove]
    return Router(path, route_handlers=handlers, tags=[f"{noun}s"], opt={"needs": "data"})
