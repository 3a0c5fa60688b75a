"""A worker's HTTP server, on real sockets, before an application that echoes what it was sent."""

import asyncio
import json
import re
import socket
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse
from threading import Thread

import pytest

from nextpick.api.http.extensions import SEND_WHOLE
from nextpick.cli.serving import connection
from nextpick.cli.serving.listening import HttpServer
from nextpick.cli.serving.port import listening, reserved
from tests.cli.servers import eventually

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
# As java.net.http.HttpClient begins.
OFFER = b"POST /a?b=c HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAEA\r\nUpgrade: h2c\r\n"


async def echo(scope, receive, send):
    if scope["type"] == "lifespan":
        for _ in range(2):
            await send({"type": f"{(await receive())['type']}.complete"})
        return
    body, more = b"", scope["path"] != "/unread"
    while more:
        body, more = body + (message := await receive()).get("body", b""), message.get("more_body")
    if scope["path"] == "/slow":
        await asyncio.sleep(0.5)
    target = (scope["raw_path"] + b"?" + scope["query_string"]).decode()
    reply = json.dumps([target, body.decode(), [name.decode() for name, _ in scope["headers"]]]).encode()
    headers = [(b"content-length", b"%d" % len(reply))]
    if scope["path"] != "/whole" or not scope[SEND_WHOLE](scope, 200, headers, reply):
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": reply})


@contextmanager
def echoing(most_connections=100):
    with reserved("127.0.0.1", 0) as address, listening(*address) as listen, ExitStack() as clients:
        server = HttpServer(echo, listen, most_connections)
        (thread := Thread(target=server.run, daemon=True)).start()
        eventually(lambda: server.is_listening, 10)
        try:
            yield lambda: clients.enter_context(socket.create_connection(address, 10))
        finally:
            clients.close()
            server.should_exit = True
            thread.join(10)


@pytest.fixture(scope="module")
def connect():
    with echoing() as connect:
        yield connect


def ask(client, *pieces):
    for number, piece in enumerate(pieces):
        time.sleep(0.02 * bool(number))
        client.sendall(piece)
    (reply := HTTPResponse(client)).begin()
    return json.load(reply) if reply.status == 200 else (reply.status, reply.read().decode())


def is_closed_on(client, pieces, pause=0):
    with suppress(ConnectionError):
        for piece in pieces:
            client.sendall(piece)
            time.sleep(pause)
        return False
    return True


@pytest.mark.parametrize(
    "rest",
    [
        [b"Content-Length: 2\r\n\r\n{}"],
        [b"Content-Length: 2\r\n\r\n", b"{}"],
        [b"Content-Le", b"ngth: 2\r\n\r\n{", b"}"],
        [b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"],
    ],
)
def test_an_offer_of_http_2_is_declined_and_the_body_is_kept(connect, rest):
    client = connect()
    assert ask(client, OFFER + rest[0], *rest[1:])[:2] == ["/a?b=c", "{}"]
    assert ask(client, GET)[:2] == ["/?", ""]


def test_an_address_that_is_sent_as_typed_is_read_as_if_escaped_and_a_body_is_left_alone(connect):
    client, body = connect(), "GET é".encode()
    assert ask(client, "GET /é%2F?q=苹&a=+ HTTP/1.1\r\n\r\n".encode())[0] == "/%C3%A9%2F?q=%E8%8B%B9&a=+"
    assert ask(client, "POST /é HTTP/1.1\r\nContent-Length: 6\r\n\r\n".encode(), body)[:2] == ["/%C3%A9?", "GET é"]


def test_whole_replies_keep_their_order_and_a_request_to_close(connect):
    client, request = connect(), b"GET /whole?%d HTTP/1.1\r\n%s\r\n"
    assert [ask(client, request % (number, b""))[0] for number in range(2)] == ["/whole?0", "/whole?1"]
    client.sendall(request % (2, b"") + request % (3, b"") + request % (4, b"Connection: close\r\n"))
    with client.makefile("rb") as replies:
        assert re.findall(rb"200 OK\r\ndate: .*?/whole\?(\d)", replies.read(), re.DOTALL) == [b"2", b"3", b"4"]


def test_trailers_are_not_taken_for_headers(connect):
    request = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nX-Forwarded-For: b\r\n\r\n"
    assert ask(connect(), request) == ["/?", "a", ["transfer-encoding"]]


@pytest.mark.parametrize("request_", [b"\x16\x03\x01\r\n\r\n", b"CONNECT a:1 HTTP/1.1\r\n\r\n"])
def test_what_is_not_a_request_is_refused(connect, request_):
    assert ask(connect(), request_) == (400, "This is not a valid HTTP/1.1 request.")


def test_long_headers_and_bodies_pass_again_and_again(connect):
    client = connect()
    head = b"POST / HTTP/1.1\r\nCookie: %s\r\nContent-Length: 1000000\r\n\r\n" % (b"a" * 300_000)
    assert [len(ask(client, head + b"b" * 1_000_000)[1]) for _ in range(3)] == [1_000_000] * 3


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        (b"GET / HTTP/1.1\r\nCookie: ", b"a"),
        (b"GET / HTTP/1.1\r\n", b"A: b\r\n"),
        (b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", b"A: b\r\n"),
        (b"GET /slow HTTP/1.1\r\n\r\n", GET),
    ],
)
def test_endless_headers_or_unanswered_requests_end_the_connection(connect, start, piece):
    assert is_closed_on(connect(), [start, *[piece * (100_000 // len(piece))] * 300])


def test_a_connection_that_finishes_no_request_is_closed_and_one_in_use_is_not(monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.1)
    with echoing() as connect:
        assert connect().recv(1) == b""
        client = connect()
        assert ask(client, b"GET /slow HTTP/1.1\r\n\r\n")[0] == "/slow?"
        assert is_closed_on(client, [b"GET /", *[b"a"] * 500], 0.02)
        client = connect()
        assert ask(client, b"POST /unread HTTP/1.1\r\nContent-Length: 1\r\n\r\n")[0] == "/unread?"
        client.sendall(b"a")
        assert client.recv(1) == b""


def test_a_body_may_come_slowly_and_may_not_stop(monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.3)
    with echoing() as connect:
        client, head = connect(), b"POST / HTTP/1.1\r\nContent-Length: 40\r\n\r\n"
        assert ask(client, head, *[b"a"] * 40)[1] == "a" * 40
        client.sendall(head + b"a")
        assert client.recv(1) == b""


@pytest.mark.parametrize("start", [b"HTTP/1.0", b"HTTP/1.1\r\nConnection: close"])
def test_a_reply_that_comes_before_the_end_of_a_long_body_is_not_lost(connect, start):
    client = connect()
    head = b"POST /unread %s\r\nContent-Length: 20000000\r\n\r\n" % start
    assert ask(client, head, bytes(20_000_000))[0] == "/unread?"
    assert client.recv(1) == b""


def test_a_client_that_asks_before_it_sends_is_told_to_even_if_it_is_refused(connect):
    client = connect()
    client.sendall(b"POST /unread HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    assert client.recv(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
    assert (ask(client, b"{}")[0], ask(client, GET)[0]) == ("/unread?", "/?")


def test_a_client_that_has_finished_sending_gets_its_reply_and_one_that_has_left_causes_no_error(connect, caplog):
    client, gone, slow = connect(), connect(), b"GET /slow HTTP/1.1\r\n\r\n"
    gone.sendall(slow + slow + b"not HTTP")
    client.sendall(slow)
    client.shutdown(socket.SHUT_WR)
    assert (ask(client)[0], client.recv(1)) == ("/slow?", b"")
    assert not caplog.records


def test_a_connection_past_the_limit_waits_for_a_place():
    with echoing(most_connections=2) as connect:
        first, second, third = connect(), connect(), connect()
        assert ask(first, GET) == ask(second, GET)
        third.settimeout(0.3)
        with pytest.raises(TimeoutError):
            ask(third, GET)
        first.close()
        third.settimeout(10)
        assert ask(third)[0] == "/?"


def test_workers_share_one_socket_where_the_system_would_not_spread_connections(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with listening("127.0.0.1", 0) as listen, listen() as one, listen() as other:
        assert one.getsockname() == other.getsockname()
