"""Runs the whole service: the database, a worker and the API. Leaving the `with` block stops all three."""

import ctypes
import errno
import gc
import importlib
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import sqlalchemy as sa
import uvicorn

from app import logs
from app.errors import CannotStart
from app.services.admin import keys
from app.settings import MODEL_LIBRARIES, Settings
from app.store import database, schema

log = logging.getLogger(__name__)

SECONDS_TO_STOP = 20
SECONDS_BEFORE_PRELOAD = 1  # The first health check goes first.
M_ARENA_MAX = -8


@dataclass
class Service:
    url: str
    generated_key: str | None
    """The first admin key, if this start had to make one."""
    api: threading.Thread

    def wait(self) -> None:
        """Serve until SIGTERM or Ctrl-C."""
        self.api.join()


@contextmanager
def open_database(settings: Settings) -> Iterator[tuple[str, sa.Engine]]:
    """Begin a long-running command: set up its log and its signals, and yield an up-to-date database."""
    logs.configure(settings.log_level)
    signal.signal(signal.SIGTERM, _leave)
    signal.signal(signal.SIGINT, _leave)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it on purpose
        signal.signal(signal.SIGHUP, _leave)
    with database.connect(settings) as (url, engine):
        with engine.begin() as db:
            schema.migrate(db)
        yield url, engine


@contextmanager
def running(settings: Settings, host: str, port: int, *, worker: bool = True) -> Iterator[Service]:
    """Yield the service once it answers. Port 0 takes any free port. Call this from the main thread."""
    # Glibc keeps freed memory in an arena for each thread, so large requests would each leave theirs behind.
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        url, engine = stack.enter_context(open_database(settings))
        if worker:
            stack.enter_context(_supervised_worker(url, settings))
        with engine.begin() as db:
            generated = keys.ensure_admin(db, settings.admin_key.get_secret_value() if settings.admin_key else None)
        api = stack.enter_context(_api(engine, listener))
        if settings.preload:
            preloading = threading.Timer(SECONDS_BEFORE_PRELOAD, _import_model_libraries)
            preloading.start()
            stack.callback(preloading.cancel)
        yield Service(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", generated, api)


def _import_model_libraries() -> None:
    for name in MODEL_LIBRARIES:
        importlib.import_module(name)
    gc.freeze()  # or each full collection would walk the libraries' objects, with every request waiting


def _leave(number: int, _frame: object) -> None:
    """Unwind the main thread, and let no second signal cut the clean-up short."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


def _listen(host: str, port: int) -> socket.socket:
    """Take the port before anything slow is started, so that a busy one is reported at once."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotStart(f"Port {port} is in use.", "Stop what uses it, or choose another with --port.") from None
        raise CannotStart(f"Cannot listen on {host}:{port}: {error.strerror}.", "Check --host and --port.") from None


@contextmanager
def _api(engine: sa.Engine, listener: socket.socket) -> Iterator[threading.Thread]:
    # Slow to import, and a worker alone has no use for them.
    from app.api.connections import IdleClosingProtocol
    from app.application import create_app
    from app.services.forecasts import prefetch

    config = uvicorn.Config(
        create_app(engine),
        http=IdleClosingProtocol,
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=SECONDS_TO_STOP,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        with prefetch.running(engine):
            yield thread
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def _supervised_worker(url: str, settings: Settings) -> Iterator[None]:
    """Keep one worker process alive. It watches its standard input, and so ends even if this process is killed."""
    command = [sys.executable, "-P", "-m", "app.cli.main", "worker", "--supervised"]
    environment = os.environ | {"RESTOCK_DATABASE_URL": url, "RESTOCK_LOG_LEVEL": settings.log_level}
    leaving = threading.Event()

    def supervise() -> None:
        while not leaving.is_set():
            # A group of its own keeps Ctrl-C from it. A session would too, but Linux weighs `nice` only within one.
            with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, process_group=0) as process:
                while process.poll() is None and not leaving.wait(0.5):
                    pass
                process.terminate()
                try:
                    process.wait(SECONDS_TO_STOP)
                except subprocess.TimeoutExpired:
                    process.kill()
            if not leaving.wait(1):
                log.error("The worker ended with code %d; starting another", process.returncode)

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield
    finally:
        leaving.set()
        supervisor.join()
