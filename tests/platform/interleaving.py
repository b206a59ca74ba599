"""Stops requests and jobs at a chosen write, so that a race or a crash happens at the same moment every time."""

from contextlib import contextmanager

import psycopg

from tests.processes import until

WAITING = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@contextmanager
def holding(url, table):
    """Block whoever writes to `table`. Yields a call that returns once that many connections are blocked."""
    with psycopg.connect(url) as holder, psycopg.connect(url, autocommit=True) as watcher:
        holder.execute(f"LOCK TABLE {table} IN SHARE MODE")

        def wait_for(blocked=1, or_done=None):
            until(lambda: watcher.execute(WAITING).rowcount >= blocked or (or_done and or_done.done()))

        yield wait_for
        holder.close()  # Not a commit, which would fail if the test has killed Postgres.
