"""/v1/events."""

import time

import msgspec
from litestar import Router, post

from nextpick.api.http import visitor_events
from nextpick.api.http.access import HttpRequest, charge_visitor, require_user
from nextpick.api.http.bodies import decode_records, read_body
from nextpick.api.http.exchange import exchange_of
from nextpick.api.http.openapi import Body
from nextpick.api.http.reading import in_reader_thread
from nextpick.api.http.writing import in_writer_thread
from nextpick.core.intake import IncomingEvent, event_records

_BODY = Body(IncomingEvent | list[IncomingEvent], [{"type": "purchase", "user": "ann", "item": "007", "id": "e-1"}])
_IGNORED = "A public key can report only items in the catalog. Send the items first, or set access.unknown_items."
_decoder = msgspec.json.Decoder(_BODY.type)


class EventsAccepted(msgspec.Struct, omit_defaults=True):
    """Only a public key's events can be `ignored`, and `note` then says why."""

    accepted: int
    duplicates: int
    ignored: int = 0
    note: str | None = None


@post(summary="Send events", status_code=200, needs="track", direct=True, takes=_BODY)
async def send_events(request: HttpRequest) -> EventsAccepted:
    """One event or a list. The reply comes once they are on disk, and the next recommendation reflects them.

    One bad event refuses the whole list. An event whose `id` is already stored counts as a duplicate.
    """
    reply = await (_from_visitor(request) if request.user.role == "public" else _from_server(request))
    meters = exchange_of(request).service.meters
    for outcome, count in (("accepted", reply.accepted), ("duplicate", reply.duplicates), ("ignored", reply.ignored)):
        meters.count(request.auth.project, "nextpick_events", count, outcome=outcome)
    return reply


async def _from_server(request: HttpRequest) -> EventsAccepted:
    project, body = request.auth.project, await read_body(request)

    def store() -> EventsAccepted:
        events = event_records(decode_records(body, _decoder, "Event"), project.settings, time.time())
        accepted = project.log.append(events)
        return EventsAccepted(accepted, len(events) - accepted)

    return await in_writer_thread(store)


async def _from_visitor(request: HttpRequest) -> EventsAccepted:
    project, body = request.auth.project, await read_body(request, visitor_events.BODY_BYTES)
    sent = decode_records(body, _decoder, "Event", visitor_events.EVENTS_PER_REQUEST)
    for user in {event.user for event in sent}:
        require_user(request, user)
    charge_visitor(request, len(sent) - 1)
    records = event_records(sent, project.settings, time.time())
    # This waits for any catch-up, and a crowd of visitors must not take the threads that writes and fallbacks need.
    events = await in_reader_thread(lambda: visitor_events.visitor_events(project, records))
    accepted, ignored = await in_writer_thread(lambda: project.log.append(events)), len(sent) - len(events)
    return EventsAccepted(accepted, len(events) - accepted, ignored, _IGNORED if ignored else None)


router = Router("/v1/events", route_handlers=[send_events], tags=["Events"])
