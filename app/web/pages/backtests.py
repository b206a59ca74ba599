"""Backtests, each as a page and as one file to pass on."""

from typing import Annotated, Literal, get_args

import sqlalchemy as sa
from fastapi import Request, Response

from app.api.dependencies import Admin, Db, Id
from app.core.evaluation.report import ForecastException, SeriesChart
from app.services import jobs
from app.services.models import backtests
from app.services.models.backtests import BacktestReport, BacktestRequest
from app.services.models.cards import ForecasterName, PolicyName
from app.store.paging import Window
from app.web import event_spans
from app.web.access import page_router
from app.web.figures import Span
from app.web.forms import filled
from app.web.paging import Rows
from app.web.rendering import link, redirect, render, templates

_EXAMPLES = 6

router = page_router()


@router.get("/backtests")
def show_backtests(request: Request, db: Db, window: Rows) -> Response:
    return render(
        request,
        "backtests.html",
        backtests=backtests.listing(db, window),
        jobs=jobs.page(db, Window(5), "backtest").items,
        defaults=BacktestRequest(),
        forecasters=get_args(ForecasterName),
        policies=get_args(PolicyName),
    )


@router.post("/backtests")
def start_backtest(
    request: Request, db: Db, user: Admin, wanted: Annotated[BacktestRequest, filled(BacktestRequest)]
) -> Response:
    backtests.start(db, wanted, user.name)
    return redirect(request, link("/backtests"))


@router.get("/backtests/{id}")
def show_backtest(
    request: Request, db: Db, id: Id, part: Literal["cost", "accuracy", "exceptions"] = "cost"
) -> Response:
    report = backtests.get(db, id)
    return render(request, "backtest.html", report=report, part=part, examples=_examples(db, report))


@router.get("/backtests/{id}/report.html")
def download_report(db: Db, id: Id) -> Response:
    report = backtests.get(db, id)
    text = templates.get_template("backtest_file.html").render(report=report, examples=_examples(db, report))
    headers = {"Content-Disposition": f'attachment; filename="backtest-{id}.html"', "Cache-Control": "no-store"}
    return Response(text, headers=headers, media_type="text/html")


def _examples(db: sa.Connection, report: BacktestReport) -> list[tuple[ForecastException, SeriesChart, list[Span]]]:
    """The costliest suspicious series of any forecaster, each once, where their charts are still kept."""
    exceptions = sorted((each for group in report.suspicious for each in group.series), key=lambda each: each.money)
    worst = {(each.location, each.sku): each for each in exceptions}
    chosen = sorted(worst.values(), key=lambda each: -each.money)[:_EXAMPLES]
    return [
        (each, chart, event_spans.of_series(db, each.location, each.sku))
        for each in chosen
        if (chart := backtests.chart(db, report.id, each.location, each.sku))
    ]
