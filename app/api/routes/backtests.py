"""Backtests."""

from typing import Annotated

from fastapi import Query, Response

from app.api.dependencies import Admin, Db, Id, Paging
from app.api.routing import keyed_router
from app.core.evaluation.report import SeriesChart
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.jobs import Job
from app.services.models import backtests
from app.store.paging import Page

router = keyed_router("Backtests")


@router.post("/backtests", status_code=202)
def start_backtest(caller: Admin, db: Db, response: Response, request: backtests.BacktestRequest | None = None) -> Job:
    """Start comparing recipes on the stored history, by accuracy and by the cost of their orders.

    Follow the job at the `Location`. The report has the job's id. No model is stored or promoted.
    """
    job = backtests.start(db, request or backtests.BacktestRequest(), caller.name)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.get("/backtests")
def list_backtests(db: Db, window: Paging) -> Page[backtests.BacktestSummary]:
    """Finished backtests, newest first."""
    return backtests.listing(db, window)


@router.get("/backtests/{id}")
def get_backtest(db: Db, id: Id) -> backtests.BacktestReport:
    """Accuracy by scenario, costs against the textbook rule, and suspicious series. Until the job succeeds, 409."""
    return backtests.get(db, id)


@router.get("/backtests/{id}/series")
def get_backtest_series(
    db: Db,
    id: Id,
    sku: Annotated[str, Query(examples=["48"])],
    location: Annotated[str, Query(examples=["61"])] = DEFAULT_LOCATION,
) -> SeriesChart:
    """One series' sales, with each forecaster's forecasts and band, and which periods it had trained on."""
    return backtests.require_chart(db, id, location, sku)
