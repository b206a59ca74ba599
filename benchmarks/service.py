"""A new service with default settings, and the calls that every benchmark makes of it."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.memory import MemoryWatch
from tests.processes import RESTOCK, Service, postgres_in, reachable_folder

CORES = len(os.sched_getaffinity(0))
JSON, CSV = {"Content-Type": "application/json"}, {"Content-Type": "text/csv"}


class Refused(Exception):
    """The service refused a call, failed a job, or answered against the rules."""


class Subject(Service):
    """`restock serve` on an empty folder, with all the cores. `folder` also takes a benchmark's own files."""

    def __init__(self, folder: Path) -> None:
        super().__init__("--data-dir", folder / "data", threads=CORES, preload=True)
        self.folder, self.http.timeout = folder, httpx.Timeout(None)

    def show_log(self, failed: bool) -> None:
        if failed:
            print(self.log()[-4000:], file=sys.stderr)

    def call(self, method: str, path: str, **request: Any) -> httpx.Response:
        reply = self.http.request(method, path, **request)
        if reply.is_error:
            raise Refused(f"{method} {path}: {reply.status_code} {reply.text[:1000]}")
        return reply

    def fetch(self, path: str, **query: Any) -> httpx.Response:
        """A GET, with the wait for its job if it starts one."""
        while (reply := self.call("GET", path, params=query)).status_code == httpx.codes.ACCEPTED:
            self.wait_for(reply.json())
        return reply

    def upload(self, path: str, content: Any, **query: str) -> httpx.Response:
        return self.call("POST", path, content=content, headers=CSV, params=query or None)

    def run_job(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return self.wait_for(self.call("POST", path, json=body).json())

    def wait_for(self, job: dict[str, Any]) -> dict[str, Any]:
        """It asks seldom, so as to leave the cores to the job."""
        while job["status"] in ("queued", "running"):
            time.sleep(0.25)
            job = self.call("GET", f"/jobs/{job['id']}").json()
        if job["status"] != "succeeded":
            raise Refused(f"A job did not succeed: {job}")
        return job

    def run_command(self, *arguments: object) -> None:
        command = [*RESTOCK, *map(str, arguments), "--url", self.url]
        subprocess.run(command, env=self.env, check=True, stdout=subprocess.DEVNULL)

    def watch_memory(self) -> MemoryWatch:
        """Of the service and its Postgres, which is not among its descendants."""
        return MemoryWatch(self.process.pid, postgres_in(self.folder / "data").pid)


@contextmanager
def new_service() -> Iterator[Subject]:
    """Once it is healthy. Its folder goes with it."""
    with reachable_folder() as folder, Subject(folder) as service:
        yield service.ready()
