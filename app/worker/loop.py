"""Takes jobs from the queue one at a time and does the upkeep, through any outage of the database."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import procrastinate
import sqlalchemy as sa

from app.services.admin import job_runner, retention
from app.services.models import schedule
from app.settings import get_settings
from app.store import database, queue, stock
from app.worker import child

log = logging.getLogger(__name__)

SECONDS_BETWEEN_TRIES = 1


class Worker:
    def __init__(self, url: str, engine: sa.Engine) -> None:
        self.url, self.engine = url, engine
        self.timeout = get_settings().worker_timeout_seconds

    async def run(self) -> None:
        """Work until SIGTERM or Ctrl-C. A job that is running then goes back to the queue."""
        child.warm_up()
        tasks = [
            asyncio.create_task(self._take_jobs()),
            asyncio.create_task(self._every(self.timeout / 6, job_runner.recover)),
            asyncio.create_task(self._every(60, schedule.tick)),
            asyncio.create_task(self._every(60, stock.compact)),
        ]
        everything = asyncio.gather(*tasks, return_exceptions=True)
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, everything.cancel)
        log.info("Worker started")
        with suppress(asyncio.CancelledError):
            await everything

    async def _take_jobs(self) -> None:
        """Procrastinate's worker ends, with or without an error, when it loses the database: start another."""
        this = asyncio.current_task()
        while this and not this.cancelling():
            app = self._queue_app()
            try:
                async with app.open_async():
                    await app.run_worker_async(
                        install_signal_handlers=False,
                        shutdown_graceful_timeout=0,
                        delete_jobs="always",
                        update_heartbeat_interval=self.timeout / 6,
                        stalled_worker_timeout=self.timeout,
                    )
            except Exception as error:
                log.warning("The worker lost the queue: %s", error.__cause__ or error)
            if not this.cancelling():
                await asyncio.sleep(SECONDS_BETWEEN_TRIES)

    def _queue_app(self) -> procrastinate.App:
        # With the pool's default timeout, a stop would wait half a minute for a database that is away.
        connector = procrastinate.PsycopgConnector(conninfo=self.url, min_size=1, max_size=3, timeout=5)
        app = procrastinate.App(connector=connector)
        app.task(name=queue.TASK, pass_context=True)(self._attempt)
        # Keep at least one periodic task. Procrastinate watches its side tasks only until the first of them ends, and
        # with none its scheduler ends at once: a heartbeat lost in an outage would then never be noticed.
        app.periodic(cron="@hourly")(app.task(name="retention")(self._apply_retention))
        return app

    async def _apply_retention(self, timestamp: int) -> None:
        await self._commit(retention.apply)

    async def _attempt(self, context: procrastinate.JobContext) -> None:
        """Procrastinate cancels this coroutine when the job is cancelled or the worker stops."""
        entry = context.job.id
        assert entry is not None
        await self._commit(job_runner.count, entry)
        try:
            exit_code = await self._run_child(entry)
        except asyncio.CancelledError:
            await self._commit(job_runner.hand_back, entry)
            raise
        # If this fails, the entry ends with its job still open, and `recover` picks the job up.
        cause = "Its process was killed" if exit_code and exit_code < 0 else "Its process ended early"
        await self._commit(job_runner.retry, entry, cause)

    async def _run_child(self, entry: int) -> int | None:
        process = await asyncio.to_thread(child.start, self.url, entry)
        try:
            await asyncio.to_thread(process.join)
        finally:
            process.kill()
        return process.exitcode

    async def _every(self, seconds: float, chore: Callable[[sa.Connection], None]) -> None:
        def unless_another_worker_is_at_it(db: sa.Connection) -> None:
            if database.try_lock(db, f"{chore.__module__}.{chore.__name__}"):
                chore(db)

        while True:
            try:
                await self._commit(unless_another_worker_is_at_it)
            except Exception as error:
                if not isinstance(database.explain(error), database.DatabaseAway):  # That one is logged already.
                    log.exception("Upkeep failed")
            await asyncio.sleep(seconds)

    async def _commit(self, work: Callable[..., None], *arguments: Any) -> None:
        def transaction() -> None:
            with self.engine.begin() as db:
                db.execute(sa.text("SET LOCAL lock_timeout = '5s'"))  # Waiting longer would hold up a stop.
                work(db, *arguments)

        await asyncio.to_thread(transaction)
