"""Clients that go silent or go away, against a real service."""

import asyncio
import json
import resource
import socket
import time
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from app.api import middleware
from app.api.connections import SECONDS_FOR_HEADERS
from tests.conftest import KEYS
from tests.platform import shop
from tests.processes import Service, until


@pytest.fixture(scope="module")
def service(new_database):
    with new_database() as url, Service("--no-worker", database_url=url) as service:
        psutil.Process(service.ready().process.pid).rlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        yield service


def connect(service):
    return socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), timeout=3 * SECONDS_FOR_HEADERS)


def begin_upload(service, path="/sales", kind="text/csv"):
    client = connect(service)
    headers = f"Host: a\r\nAuthorization: Bearer {service.key}\r\nContent-Type: {kind}\r\nContent-Length: 64"
    client.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    return client


def test_silent_connections_keep_no_caller_out_and_are_closed(service):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        slow_upload = stack.enter_context(begin_upload(service, "/items"))
        clients = [stack.enter_context(connect(service)) for _ in range(1100)]
        clients[-1].sendall(b"GET /health HTTP/1.1\r\nHo")
        began = time.monotonic()
        assert httpx.get(f"{service.url}/health", trust_env=False).is_success
        assert service.http.get("/settings").is_success
        assert time.monotonic() - began < SECONDS_FOR_HEADERS / 2
        for client in clients:
            with suppress(ConnectionResetError):
                assert client.recv(1) == b""
        slow_upload.sendall(b"sku,lead_time_days\nA,7".ljust(64, b"\n"))
        assert slow_upload.recv(12) == b"HTTP/1.1 200"
    assert '"level": "error"' not in service.log()


@pytest.mark.parametrize(
    ("path", "kind", "start"),
    [
        ("/sales", "text/csv", b"sku,date,quantity\nA,2024-01-01,5\n"),
        ("/promotions", "multipart/form-data; boundary=b", b"--b\r\n"),
        ("/orders", "application/json", b'{"items": ['),
        ("/app/sign-in", "application/x-www-form-urlencoded", b"key="),
    ],
)
def test_a_connection_that_drops_during_an_upload_is_no_server_error(service, path, kind, start):
    def logged():
        entries = (json.loads(line) for line in service.log().splitlines() if line.startswith("{"))
        return [entry["status"] for entry in entries if (entry.get("method"), entry.get("path")) == ("POST", path)]

    with begin_upload(service, path, kind) as client:
        client.sendall(start)
    assert until(logged) == [499]
    assert "Traceback" not in service.log()
    assert shop.stored_sales(service.http) == 0


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_body_that_stalls_gets_408(app, monkeypatch, anyio_backend):
    async def stalling():
        yield b"sku,date,quantity\n"
        await asyncio.sleep(60)

    monkeypatch.setattr(middleware, "SECONDS_OF_SILENCE", 0.1)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://restock") as http:
        reply = await http.post("/sales", content=stalling(), headers={"Authorization": f"Bearer {KEYS['operator']}"})
    assert reply.status_code == 408
