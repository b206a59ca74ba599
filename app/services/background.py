"""Heavy work in a process of its own, at a low priority, so that requests come first when cores are short."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from app import logs
from app.errors import TooLarge
from app.files.spec import Upload
from app.settings import MIB, Settings, get_settings
from app.store import database, scratch

P = ParamSpec("P")
T = TypeVar("T")

LARGE_UPLOAD = MIB


def enter() -> None:
    """Call first in a child process. It then gives way to others, and ends with its parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(10)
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
    if len(table.data) < LARGE_UPLOAD:
        return store(db, table, *arguments, **options)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "app.services.ingest.sales", "app.services.ingest.promotions"])
    with scratch.holding(table.data) as path, ProcessPoolExecutor(1, context, enter) as child:
        job = partial(_store, database.url_of(db), get_settings(), path, replace(table, data=b""))
        try:
            result: T = child.submit(job, store, arguments, options).result()
        except BrokenProcessPool:
            detail = "The process that read the upload was killed, most likely for want of memory."
            raise TooLarge(detail, "Send the file in smaller parts.") from None
    return result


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


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
