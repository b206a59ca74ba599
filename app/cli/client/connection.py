"""The client commands' side of HTTP: calls, uploads and jobs, with failures as messages and progress as bars."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import httpx
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from tenacity import retry, retry_if_exception, stop_after_delay, wait_fixed

from app.cli.client.display import plain

REFUSED = 1
TRY_LATER = 75  # EX_TEMPFAIL of sysexits.h

_BUSY = (429, 502, 503, 504)
_BLOCK_BYTES = 2**20
_SECONDS_BETWEEN_POLLS = 0.2
_SECONDS_TO_RIDE_OUT = 120  # a job outlives a restart of the service, so its follower does too


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in _BUSY
    return isinstance(error, httpx.TransportError)


@dataclass(frozen=True)
class Connection:
    http: httpx.Client

    def call(self, method: str, path: str, what: str = "", **request: Any) -> httpx.Response:
        """With `what`, a bar of that name moves until the reply is there."""
        with progress(shown=bool(what)) as bars:
            bars.add_task(what, total=None)
            return self.http.request(method, path, **request).raise_for_status()

    def upload(self, path: str, file: Path, params: dict[str, Any], idempotency_key: str | None) -> httpx.Response:
        """Send a file as it is, a block at a time."""
        size = file.stat().st_size
        headers = {"Content-Length": str(size).encode()} if file.is_file() else {}  # a pipe has no length
        headers |= {"Idempotency-Key": idempotency_key.encode()} if idempotency_key else {}
        with file.open("rb") as source, progress() as bars:
            task = bars.add_task(f"Sending {plain(file.name)}", total=size)

            def blocks() -> Iterator[bytes]:
                for block in iter(partial(source.read, _BLOCK_BYTES), b""):
                    yield block
                    bars.advance(task, len(block))
                bars.update(task, visible=False)
                bars.add_task("Waiting for the reply", total=None)

            return self.call("POST", path, content=blocks(), params=params, headers=headers)

    def download(self, path: str, file: Path, **request: Any) -> None:
        """The file appears whole or not at all, since an ERP may be watching its folder."""
        content = self.call("GET", path, f"Saving {plain(file.name)}", **request).content
        draft = file.with_name(f".{file.name}.{os.getpid()}.part")
        try:
            if file.is_symlink() or (file.exists() and not file.is_file()):  # such as /dev/stdout
                file.write_bytes(content)
            else:
                draft.write_bytes(content)
                draft.replace(file)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise failure(f"Cannot write {file}: {error.strerror}.", REFUSED) from None

    def finish(self, job: dict[str, Any]) -> dict[str, Any]:
        """Follow a job to its end, and return its result. Ctrl-C leaves it running."""
        with progress() as bars:
            task = bars.add_task("Waiting for a worker", total=1)
            while job["status"] in ("queued", "running"):
                time.sleep(_SECONDS_BETWEEN_POLLS)
                job = self._poll(job["id"])
                bars.update(task, completed=job["progress"], description=job["message"])
        if job["status"] != "succeeded":
            raise failure(f"Job {job['id']} ended as {job['status']}. {job['error'] or ''}", REFUSED)
        return dict(job["result"])

    @retry(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_delay(_SECONDS_TO_RIDE_OUT),
        wait=wait_fixed(1),
        reraise=True,
    )
    def _poll(self, job_id: int) -> Any:
        return self.call("GET", f"/jobs/{job_id}").json()


def client(url: str, key: str, url_option: str, key_option: str) -> httpx.Client:
    """One that sends the key as a bearer token. The options are those to name if either is malformed."""
    if not (key.isascii() and key.isprintable() and key == key.strip()):  # httpx would print it in its own error
        raise typer.BadParameter("It has spaces or other characters that no key has.", param_hint=key_option)
    with suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return httpx.Client(
                base_url=address,
                headers={"Authorization": f"Bearer {key}"},
                timeout=httpx.Timeout(3600, connect=10),
                trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),  # a proxy cannot reach our loopback
            )
    raise typer.BadParameter("Give an address such as http://127.0.0.1:8000.", param_hint=url_option)


@contextmanager
def connect(url: str, key: str) -> Iterator[Connection]:
    """A failed call inside the block ends the command, with the cause and the remedy on standard error."""
    try:
        with client(url, key, "--url", "--key") as http:
            yield Connection(http)
    except httpx.HTTPStatusError as error:
        raise failure(_explain(error.response), TRY_LATER if _may_pass(error) else REFUSED) from None
    except httpx.TransportError as error:
        remedy = "Start it with `restock serve`, or give its address with --url or RESTOCK_URL."
        raise failure(f"Restock does not answer at {url}: {error}\n{remedy}", TRY_LATER) from None


@cache
def _console() -> Console:
    """Bars that share a console are drawn together when one block is inside another."""
    return Console(stderr=True)


def progress(shown: bool = True) -> Progress:
    """Silent unless standard error is a terminal, since cron mails whatever a command prints."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=_console(), transient=True, disable=not (shown and _console().is_terminal))


def _explain(response: httpx.Response) -> str:
    if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
        return f"{response.url} answered {response.status_code} {response.reason_phrase}.\nCheck --url or RESTOCK_URL."
    problem = response.json()
    return "\n".join([problem["detail"], *problem.get("changes", []), problem["remedy"]])


def failure(message: str, code: int) -> typer.Exit:
    typer.echo("\n".join(map(plain, message.strip().split("\n"))), err=True)
    return typer.Exit(code)
