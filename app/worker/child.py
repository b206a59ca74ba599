"""The process of one attempt. Apart from the worker, it can be killed, and cannot stall the worker's heartbeat."""

import logging
import multiprocessing
import os
import sys
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess

from app.services import background
from app.services.admin import job_runner
from app.settings import MODEL_LIBRARIES, get_settings
from app.store import database

log = logging.getLogger(__name__)


def warm_up() -> None:
    """Start the process that children are forked from, so that it imports the libraries before the first job."""
    settings = get_settings()
    os.environ.setdefault("POLARS_MAX_THREADS", str(settings.threads))
    libraries = [*MODEL_LIBRARIES, "torch._dynamo"]  # The first optimiser imports that, which takes seconds.
    forkserver.set_forkserver_preload([__name__, *libraries] if settings.preload else [__name__])
    if settings.preload:
        forkserver.ensure_running()


def start(url: str, entry: int) -> BaseProcess:
    process = multiprocessing.get_context("forkserver").Process(target=_attempt, args=(url, entry))
    process.start()
    return process


def _attempt(url: str, entry: int) -> None:
    background.enter(url)
    try:
        job_runner.run(database.create_engine(url), entry)
    except Exception:
        log.exception("The attempt could not record its outcome")
        sys.exit(1)
