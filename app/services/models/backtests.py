"""Backtests on the stored history: the request, the job and the stored reports."""

from datetime import datetime
from typing import Any, get_args

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from app.core.calendar import Calendar
from app.core.evaluation.backtest import MAX_CHARTS, Backtest, Experiment
from app.core.evaluation.metrics import week_length
from app.core.evaluation.report import Report, Scenario, SeriesChart
from app.core.model import Recipe
from app.core.planning.network import tree
from app.core.planning.simulation import sampled
from app.errors import Conflict, InvalidInput, NotFound
from app.services import compute, history, jobs, networks
from app.services.ingest import items
from app.services.jobs import Job, Progress
from app.services.models import registry
from app.services.models.cards import ForecasterName, Horizon, PolicyName, Seed
from app.services.terms import budget_of, replayed_terms
from app.store import backtests, versions
from app.store.paging import Page, Window, fetch_page

_PERIODS = {"day": 28, "week": 8, "month": 3}
_WINDOWS = 3
_MIN_HISTORY = 3  # periods: one to forecast from, one seen and one unseen
_KEEP_CHARTS = 10  # backtests


class TooLittleHistory(Conflict):
    title = "Too little history"


class NoReport(Conflict):
    title = "The backtest has no report"


class BacktestRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [{"forecasters": ["moving_average"], "policies": ["base_stock", "newsvendor"], "windows": 1}]
        },
    )

    forecasters: list[ForecasterName] = Field(
        ["moving_average", "auto"], min_length=1, max_length=20, description="Effects are measured from the first."
    )
    policies: list[PolicyName] = Field(
        ["base_stock", "auto"], min_length=1, max_length=20, description="Each is tried with every forecaster."
    )
    scenarios: list[Scenario] = Field(list(get_args(Scenario)), min_length=1, max_length=20)
    windows: int | None = Field(
        None, ge=1, le=26, description=f"Rolling origins: {_WINDOWS}, or fewer for a short history or no `rolling`."
    )
    periods: Horizon | None = Field(
        None, description="Hidden in each window: 28 days, 8 weeks or 3 months, or fewer for a short history."
    )
    seed: Seed = 0


class BacktestSummary(BaseModel):
    id: int = Field(description="Also the id of its job.")
    created_at: datetime
    asked_by: str
    request: dict[str, Any] = Field(description="The body of its `POST /backtests`, with the defaults filled in.")
    summary: str


class BacktestReport(Report, BacktestSummary):
    pass


def start(db: sa.Connection, request: BacktestRequest, asked_by: str) -> Job:
    panel = history.settled(db)
    _plan(request, panel.calendar, panel.periods if len(panel) else 0)  # so that the caller hears of a misfit now
    return jobs.submit(db, "backtest", request.model_dump(), asked_by)


def run(db: sa.Connection, job: Job, progress: Progress) -> dict[str, Any]:
    progress(0, "Loading the history")
    with versions.snapshot(db) as frozen:
        stored = history.load(frozen)
        lines = items.terms(frozen, items.with_centres(frozen, stored.keys))
        terms, limits = replayed_terms(frozen, lines, stored)
        serving = registry.champion(frozen)
    champion = Recipe(serving.request["forecaster"], serving.request["policy"]) if serving else None
    calendar = stored.calendar
    plan = _plan(BacktestRequest.model_validate(job.params), calendar, stored.periods if len(stored) else 0)
    source = networks.source_rows(lines)
    rows = plan.sample(len(stored), plan.most_series(stored.periods), source)
    series, links = rows[rows < len(stored)], (tree.take(source, rows), sampled(budget_of(lines), rows))
    keys, terms, limits = stored.keys[series], terms.take(rows), limits.take(rows)
    backtest = Backtest(keys.rows(), stored.take(series), terms, limits, plan, champion, *links)
    report, charts = backtest.run(compute.runner(), progress)

    described = {"id": job.id, "asked_by": job.requested_by, "request": vars(plan), "summary": report.summary}
    texts = [(chart.location, chart.sku, chart.model_dump_json()) for chart in charts]
    backtests.add(db, described | {"report": report.model_dump(mode="json")}, texts, _KEEP_CHARTS)
    return {"backtest": job.id, "summary": report.summary}


def listing(db: sa.Connection, window: Window) -> Page[BacktestSummary]:
    """Newest first."""
    return fetch_page(db, backtests.SUMMARIES, window, BacktestSummary)


def latest_id(db: sa.Connection) -> int | None:
    return backtests.latest_id(db)


def get(db: sa.Connection, backtest_id: int) -> BacktestReport:
    row = backtests.find(db, backtest_id)
    if row is not None:
        return BacktestReport.model_validate({**row, **row["report"]})
    job = jobs.get(db, backtest_id)
    if job.kind != "backtest":
        raise NotFound(
            f"There is no backtest {backtest_id}.", "Choose one from the list of backtests (GET /backtests)."
        )
    detail = f"The job of backtest {job.id} has the status `{job.status}`."
    raise NoReport(detail, f"Follow the job (GET /jobs/{job.id}).")


def chart(db: sa.Connection, backtest_id: int, location: str, sku: str) -> SeriesChart | None:
    text = backtests.chart(db, backtest_id, location, sku)
    return SeriesChart.model_validate_json(text) if text else None


def require_chart(db: sa.Connection, backtest_id: int, location: str, sku: str) -> SeriesChart:
    found = chart(db, backtest_id, location, sku)
    if found is None:
        raise NotFound(
            f"Backtest {backtest_id} has no chart for SKU {sku!r} at {location!r}.",
            f"The last {_KEEP_CHARTS} backtests keep charts of their suspicious series and the {MAX_CHARTS:,} largest.",
        )
    return found


def _plan(request: BacktestRequest, calendar: Calendar, stored: int) -> Experiment:
    """Defaults shrink to fit a history of `stored` periods. What was asked for outright must fit."""
    if stored < _MIN_HISTORY:
        detail = f"A backtest needs {_MIN_HISTORY} complete periods of history, and there are {stored}."
        raise TooLittleHistory(detail, "Upload more sales (POST /sales).")
    fitting, week = min(_PERIODS[calendar.period], stored // ((request.windows or 1) + 2)), week_length(calendar)
    periods = request.periods or fitting // week * week or max(fitting, 1)
    usual_windows = max(min(_WINDOWS, stored // 2 // periods), 1) if "rolling" in request.scenarios else 1
    windows = request.windows or usual_windows
    if (needed := (windows + 1) * periods + 1) > stored:
        raise InvalidInput(
            f"{windows} windows of {periods} periods need {needed} periods of history, and there are {stored}.",
            "Ask for fewer `windows` or `periods`.",
            field="windows" if windows > 1 else "periods",
        )
    forecasters, policies = list(dict.fromkeys(request.forecasters)), list(dict.fromkeys(request.policies))
    return Experiment(forecasters, policies, list(dict.fromkeys(request.scenarios)), windows, periods, request.seed)
