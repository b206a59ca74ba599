"""Real Restock processes on loopback, for tests, scripts and benchmarks."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil

ADMIN_KEY = "admin-key-for-tests"
RESTOCK = [sys.executable, "-m", "app.cli.main"]
T = TypeVar("T")


def until(condition: Callable[[], T | None], seconds: float = 90) -> T:
    """Poll until `condition()` is truthy, and return it. A service that is not listening yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"Still false after {seconds} s")


def still_running(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Those of these psutil processes that have not ended."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
    return found


def postgres_in(folder: Path) -> psutil.Process:
    """The embedded server's main process."""
    return psutil.Process(int((folder / "postgres" / "postmaster.pid").read_text().split()[0]))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def reachable_folder() -> Iterator[Path]:
    """Unlike pytest's `tmp_path`, a folder that the unprivileged user who runs root's Postgres can enter."""
    with tempfile.TemporaryDirectory(prefix="restock-test-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def environment(**settings: object) -> dict[str, str]:
    """This process's environment, with these RESTOCK_* settings in place of any that it has."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RESTOCK_")}
    settings = {"admin_key": ADMIN_KEY, "threads": 1, "preload": False} | settings
    return inherited | {f"RESTOCK_{name.upper()}": str(value) for name, value in settings.items()}


def restock(*arguments: object, **settings: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*RESTOCK, *map(str, arguments)], env=environment(**settings), capture_output=True, text=True)


class Process:
    """A `restock` command that runs for the length of a `with` block, and can be killed and started again."""

    def __init__(self, *arguments: object, **settings: object) -> None:
        self.command, self.env = [*RESTOCK, *map(str, arguments)], environment(**settings)

    def __enter__(self) -> Self:
        self.output = tempfile.NamedTemporaryFile("a", prefix="restock-log-")
        self.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.stop()
        self.show_log(failed=error is not None)
        self.output.close()

    def show_log(self, failed: bool) -> None:
        """Always, since a fixture is not told that its test failed. pytest shows it only then."""
        print(self.log()[-6000:])

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, env=self.env, stdout=self.output, stderr=self.output)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def descendants(self) -> list[psutil.Process]:
        return list(psutil.Process(self.process.pid).children(recursive=True))

    def log(self) -> str:
        return Path(self.output.name).read_text()


class Service(Process):
    """`restock serve` on a free port. `http` is an admin's client."""

    def __init__(self, *arguments: object, **settings: object) -> None:
        port = free_port()
        super().__init__("serve", "--port", port, *arguments, **settings)
        self.url, self.key = f"http://127.0.0.1:{port}", ADMIN_KEY
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def __exit__(self, error: object, *_: object) -> None:
        self.http.close()
        super().__exit__(error)

    def ready(self) -> Self:
        def is_healthy() -> bool:
            assert self.process.poll() is None, self.log()
            return self.http.get("/health").is_success

        until(is_healthy)
        return self

    def finish(self, job: dict[str, Any]) -> dict[str, Any]:
        """Wait for a job to end, and return it."""

        def ended() -> dict[str, Any] | None:
            now = self.http.get(f"/jobs/{job['id']}").json()
            return now if now["status"] in ("succeeded", "failed", "cancelled") else None

        return until(ended, 300)
