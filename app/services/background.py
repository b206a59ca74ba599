"""Heavy work in a process of its own, at a low priority, so that requests come first when cores are short."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from app import logs
from app.errors import TooLarge
from app.files.spec import Upload
from app.settings import MIB, Settings, get_settings
from app.store import database, orders, scratch, series

P = ParamSpec("P")
T = TypeVar("T")

LARGE_UPLOAD, LARGE_CATALOGUE = 16 * MIB, 20_000
"""In so many series, one period's sales are a large upload too. Smaller ones take less time than starting a child."""
_SECONDS_BETWEEN_LOOKS, _SECONDS_OF_CALM = 0.1, 2


def enter(url: str) -> None:
    """Call first in a child process. It then gives way to others, and ends with its parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(10)
    threading.Thread(target=_leave_a_core_to_orders, args=[url], daemon=True).start()
    logs.configure(get_settings().log_level)


def upload(
    db: sa.Connection,
    store: Callable[Concatenate[sa.Connection, Upload, P], T],
    table: Upload,
    /,
    *arguments: P.args,
    **options: P.kwargs,
) -> T:
    """`store(db, table, ...)`. A large table is stored by a child process, in a transaction that the child commits.

    In the API's process, it would hold up every other request: they share the interpreter lock and polars' threads.
    """
    if len(table.data) < LARGE_UPLOAD and (len(table.data) < MIB or series.count(db) < LARGE_CATALOGUE):
        return store(db, table, *arguments, **options)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "app.services.ingest.sales", "app.services.ingest.promotions"])
    url = database.url_of(db)
    with scratch.holding(table.data) as path:
        child = ProcessPoolExecutor(1, context, enter, (url,))
        stored = child.submit(_store, url, get_settings(), path, replace(table, data=b""), store, arguments, options)
        child.shutdown(wait=False)
        try:
            return stored.result()
        except BrokenProcessPool:
            detail = "The process that read the upload was killed, most likely for want of memory."
            raise TooLarge(detail, "Send the file in smaller parts.") from None


def _store(
    url: str,
    settings: Settings,
    path: Path,
    table: Upload,
    store: Callable[..., T],
    arguments: tuple[object, ...],
    options: dict[str, object],
) -> T:
    vars(get_settings()).update(vars(settings))
    table = replace(table, data=path.read_bytes())
    path.unlink()  # so that nothing is left behind if the parent is killed
    try:
        with database.create_engine(url).begin() as db:
            return store(db, table, *arguments, **options)
    except Exception as error:
        raise database.explain(error) or error from None  # A driver's error does not survive the journey back.


def _leave_a_core_to_orders(url: str) -> None:
    """While order calls come, keep off one core.

    A low priority is not enough. Between a call's many short steps, this work would empty the core's caches.
    """
    cores, engine = sorted(os.sched_getaffinity(0)), database.create_engine(url)
    last, busy_until = None, 0.0
    while len(cores) > 1:
        # The work itself will hear of a database that is away, and a thread may end while it is being moved.
        with suppress(sa.exc.SQLAlchemyError, ProcessLookupError), engine.begin() as db:
            before, last = last, orders.last_id(db)
            if before not in (None, last):
                busy_until = time.monotonic() + _SECONDS_OF_CALM
            for thread in Path("/proc/self/task").iterdir() if busy_until else ():
                os.sched_setaffinity(int(thread.name), cores[1:] if time.monotonic() < busy_until else cores)
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
