"""/v1/keys and /v1/project, for admin keys. Each acts on its own project alone."""

import time
from typing import Annotated

import msgspec
from litestar import Router, delete, get, patch, post
from litestar.params import FromPath

from nextpick.api.http.access import HttpRequest
from nextpick.api.http.bodies import SMALL_BODY, decode, read_body
from nextpick.api.http.browsers import NO_STORE
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.openapi import Body
from nextpick.api.http.writing import in_writer_thread
from nextpick.control.keys import Key, Keys, Rate
from nextpick.control.roles import Role
from nextpick.core.settings import Preset


class KeyChange(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """`origins` are the sites whose pages may use a public key."""

    origins: list[str] | None = None
    rate: Rate | None = None


class NewKey(KeyChange, kw_only=True):
    role: Role
    name: Annotated[str, msgspec.Meta(max_length=100)] = ""


class CreatedKey(msgspec.Struct):
    """The key cannot be shown again."""

    id: str
    key: str


class KeyList(msgspec.Struct):
    keys: list[Key]


class ProjectSummary(msgspec.Struct):
    name: str
    preset: Preset


_new, _change = msgspec.json.Decoder(NewKey), msgspec.json.Decoder(KeyChange)


@get("/project", summary="Name the key's project")
async def read_project(request: HttpRequest) -> ProjectSummary:
    """No key reaches another project, so projects are made and deleted only by `nextpick projects`."""
    return ProjectSummary(request.auth.project.name, request.auth.project.settings.preset)


@get("/keys", summary="List keys", sync_to_thread=True)
def list_keys(request: HttpRequest) -> KeyList:
    return KeyList(_keys(request).list(request.user.project))


@post(
    "/keys",
    summary="Create a key",
    status_code=200,
    takes=Body(NewKey, {"role": "public", "origins": ["https://shop.example"]}),
    response_headers=NO_STORE,
)
async def create_key(request: HttpRequest) -> CreatedKey:
    asked = decode(await read_body(request, SMALL_BODY), _new, "Key")
    keys, project = _keys(request), request.user.project

    def create() -> CreatedKey:
        secret = keys.create(project, asked.role, asked.name, time.time(), asked.origins or (), asked.rate)
        return CreatedKey(keys.find(project, secret).id, secret)

    return await in_writer_thread(create)


@patch("/keys/{id:str}", summary="Change a key's origins or rate", takes=Body(KeyChange, {"rate": 500}))
async def change_key(request: HttpRequest, id: FromPath[str]) -> Key:
    asked = decode(await read_body(request, SMALL_BODY), _change, "Key")
    return await in_writer_thread(lambda: _keys(request).change(request.user.project, id, asked.origins, asked.rate))


@delete("/keys/{id:str}", summary="Revoke a key")
async def revoke_key(request: HttpRequest, id: FromPath[str]) -> None:
    """It stops working at once, on every worker."""
    await in_writer_thread(lambda: _keys(request).revoke(request.user.project, id, time.time()))


def _keys(request: HttpRequest) -> Keys:
    return exchange_of(request).service.gate.keys


router = Router("/v1", route_handlers=[read_project, list_keys, create_key, change_key, revoke_key], tags=["Keys"])
