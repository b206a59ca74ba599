"""The figures that tell an admin whether next week's orders are safe."""

from datetime import date

import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.services import history, preferences
from app.services.jobs import IS_OPEN
from app.services.models import registry
from app.settings import get_settings
from app.store import queue
from app.store.tables.platform import jobs


class Status(BaseModel):
    workers: int = Field(description="Workers that are alive. With none, jobs wait.")
    jobs_queued: int = Field(description="Jobs that wait for a worker.")
    jobs_running: int = Field(description="Jobs that are running.")
    champion: int | None = Field(description="The id of the model that serves.")
    series: int = Field(description="Series that have sales.")
    sales_through: date | None = Field(description="The last date that an upload of sales covered.")
    data_age_days: int | None = Field(description="Days since the last date that an upload of sales covered.")


def current(db: sa.Connection) -> Status:
    sales, champion = history.summary(db), registry.champion(db)
    open_jobs = db.scalars(sa.select(jobs.c.status).where(IS_OPEN)).all()
    return Status(
        workers=len(db.scalars(queue.live_workers(get_settings().worker_timeout_seconds)).all()),
        jobs_queued=open_jobs.count("queued"),
        jobs_running=open_jobs.count("running"),
        champion=champion.id if champion else None,
        series=sales.series,
        sales_through=sales.last,
        data_age_days=(preferences.load(db).today() - sales.last).days if sales.last else None,
    )
