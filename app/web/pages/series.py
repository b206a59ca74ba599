"""Finding a series, and all that is known about one."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import Query, Request, Response

from app.api.dependencies import Db
from app.services import history, overrides
from app.services.fields import Text
from app.services.flags import FLAGS
from app.services.forecasts import serving
from app.services.forecasts.serving import ForecastQuery
from app.services.ingest import promotions
from app.services.ingest.sales import stored
from app.services.ingest.selection import Selection
from app.services.models import backtests, registry
from app.services.models.cards import ModelRecord
from app.services.orders import current, reasons, storage
from app.store.paging import Window
from app.web import charts
from app.web.access import page_router
from app.web.paging import Rows
from app.web.rendering import render

_ALL_PERIODS = Window(10_000)
_MODELS_OFFERED = Window(12)

router = page_router()


@router.get("/series")
def find_series(request: Request, db: Db, window: Rows, search: str = "") -> Response:
    return render(request, "series_list.html", search=search, found=history.search(db, search.strip(), window))


@router.get("/series/view")
def show_series(
    request: Request,
    db: Db,
    location: Text,
    sku: Text,
    compare: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    backtest: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    whole: bool = False,
    wait: bool = False,
) -> Response:
    """A model's first forecast after an upload is made for every series, so the page first comes without that chart."""
    run = storage.current_for(db, location, sku)
    one = run and current.line(db, run, location, sku)
    line = one and reasons.explained(db, one.lines, one.day)[0]
    champion, backtest = registry.champion(db), backtest or backtests.latest_id(db)
    models = [model for model in (champion, compare and registry.get(db, compare)) if model]
    return render(
        request,
        "series.html",
        location=location,
        sku=sku,
        whole=whole,
        run=run,
        line=line,
        flags=FLAGS,
        stock=one and current.projected_stock(db, one),
        overrides=overrides.page(db, Window(), location, sku).items,
        sales=_sales(db, location, sku) if wait else None,
        predictions=[_prediction(db, location, sku, model) for model in models if wait],
        unseen_from=champion and champion.cutoff,
        others=[model for model in registry.listing(db, _MODELS_OFFERED).items if not model.champion],
        compare=compare,
        backtest=backtest,
        tested=backtest and backtests.chart(db, backtest, location, sku),
    )


def _sales(db: sa.Connection, location: str, sku: str) -> charts.Sales:
    rows = stored.periods(db, Selection(location, sku), _ALL_PERIODS).items
    return charts.Sales(
        [row.period for row in rows],
        [row.quantity for row in rows],
        [bool(row.stockout) for row in rows],
        [bool(row.promo) for row in rows],
    )


def _prediction(db: sa.Connection, location: str, sku: str, model: ModelRecord) -> charts.Prediction:
    asked = ForecastQuery(location=location, sku=sku, model=model.id, quantiles=[0.1, 0.9])
    answer = serving.answer(db, asked, record=False)
    line, name = answer.lines.row(0, named=True), f"Model {model.id}"
    plans = promotions.page(db, Selection(location, sku), _ALL_PERIODS).items
    low, high = line["quantiles"].values()
    planned = {plan.date for plan in plans if plan.promo}
    return charts.Prediction(name, answer.heading.periods, line["mean"], low, high, planned=planned)
