"""A schedule on the nights that the clocks change."""

from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from app.services.models import schedule
from app.store.tables.platform import jobs
from app.store.tables.validation import schedule as stored
from tests.platform import shop


@pytest.mark.parametrize(
    ("since", "runs"),
    [
        ("2026-10-24T22:00", ["25 00:30", "26 01:30"]),
        ("2026-10-25T01:10", ["26 01:30"]),  # set during the hour that is repeated
        ("2026-03-28T22:00", ["29 01:30", "30 00:30"]),
    ],
)
def test_half_past_two_in_berlin_is_due_once_a_night(admin, db, since, runs):
    shop.ok(shop.upload(admin))
    shop.ok(admin.patch("/settings", json={"timezone": "Europe/Berlin"}))
    shop.ok(admin.put("/schedule", json={"cron": "30 2 * * *"}))
    since, started = datetime.fromisoformat(since).replace(tzinfo=UTC), []
    db.execute(sa.update(stored).values(since=since))
    for step in range(6 * 30):
        schedule.tick(db, now := since + timedelta(minutes=10 * step))
        if db.execute(sa.update(jobs).filter_by(status="queued").values(status="cancelled")).rowcount:
            started.append(f"{now:%d %H:%M}")
    assert started == runs
