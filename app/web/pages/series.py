"""Finding a series, and all that is known about one."""

from dataclasses import replace
from datetime import date
from typing import Annotated, Any, get_args

import polars as pl
import sqlalchemy as sa
from fastapi import Query, Request, Response

from app.api.dependencies import Db
from app.errors import NotFound
from app.services import history, overrides, preferences
from app.services.fields import Text
from app.services.flags import FLAGS
from app.services.forecasts import serving
from app.services.forecasts.serving import ForecastQuery
from app.services.ingest import items, promotions, suppliers
from app.services.ingest.item_fields import CHOICES, ORDERING
from app.services.ingest.sales import stored
from app.services.ingest.selection import Selection
from app.services.models import backtests, registry
from app.services.models.cards import ModelRecord
from app.services.orders import current, freshness, reasons, review, storage
from app.services.orders.current import Orders
from app.services.orders.reasons import ExplainedLine
from app.services.orders.review import LineQuery
from app.services.overrides import Override
from app.store import series
from app.store.paging import Page, Window
from app.web import charts, event_spans
from app.web.access import page_router
from app.web.pages.items import own_terms
from app.web.paging import Rows
from app.web.rendering import render

_ALL_PERIODS = Window(10_000)
_STORES_SHOWN = Window(10)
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
    run_id: Annotated[int | None, Query(alias="run", ge=1, lt=2**31)] = None,
    order_date: date | None = None,
    whole: bool = False,
    wait: bool = False,
) -> Response:
    """A model's first forecast after an upload is made for every series, so the page first comes without that chart."""
    run = storage.get(db, run_id) if run_id else storage.current_for(db, location, sku, order_date)
    one, item = run and current.line(db, run, location, sku), _item(db, location, sku)
    has_terms = any(value is not None for row in ("here_only", "everywhere") for value in item[row].values())
    is_source = len(items.transfers(db).filter(source=location, sku=sku))
    sells = len(series.find(db, [location], [sku]))
    if not (one or has_terms or is_source or item["categories"] or sells):
        raise NotFound(f"There is no SKU {sku!r} at {location!r}.", "Search for it under Series.")
    champion, backtest = registry.champion(db), backtest or backtests.latest_id(db)
    models = [model for model in (champion, compare and registry.get(db, compare)) if model]
    changes = overrides.covering(db, location, sku)
    return render(
        request,
        "series.html",
        location=location,
        sku=sku,
        whole=whole,
        period=preferences.load(db).period,
        run=run,
        line=one and reasons.explained(db, one.lines, one.day)[0],
        changed=one and freshness.changes(db, one),
        flags=FLAGS,
        stock=one and current.projected_stock(db, one),
        batches=one and _batches(one),
        stores=_stores(db, one) if one and one.lines["is_source"][0] else None,
        sells=sells,
        item=item,
        item_fields=ORDERING,
        choices={name: get_args(words) for name, words in CHOICES.items()},
        overrides=changes,
        sales=_sales(db, location, sku) if wait else None,
        predictions=[_prediction(db, location, sku, model, changes) for model in models if wait],
        events=event_spans.of_series(db, location, sku),
        unseen_from=champion and champion.cutoff,
        others=[model for model in registry.listing(db, _MODELS_OFFERED).items if not model.champion],
        compare=compare,
        backtest=backtest,
        tested=backtest and backtests.chart(db, backtest, location, sku),
    )


def _item(db: sa.Connection, location: str, sku: str) -> dict[str, Any]:
    keys = pl.DataFrame({"location": [location], "sku": [sku]})
    terms = items.terms_under(db, keys, preferences.load(db)).row(0, named=True)
    supplier = suppliers.stored(db).filter(pl.col("supplier").eq_missing(terms["supplier"]))
    return {
        "terms": terms,
        "of_supplier": next(supplier.iter_rows(named=True), {}),
        "here_only": own_terms(db, location, sku),
        "everywhere": own_terms(db, None, sku),
        "categories": items.categories_of(db, location, sku),
    }


def _batches(one: Orders) -> list[dict[str, Any]]:
    """Those that the line counted on, the oldest first."""
    found = one.lines.row(0, named=True).get("usable_batches") or []
    return sorted(found, key=lambda batch: batch["expiry_date"])


def _stores(db: sa.Connection, one: Orders) -> Page[ExplainedLine]:
    """The current lines that this one supplies."""
    orders, (location, sku) = current.of_date(db, one.day), one.lines["location", "sku"].row(0)
    own = replace(orders, lines=orders.lines.filter(sku=sku))
    return review.find_lines(db, own, LineQuery(source=location, sort="quantity"), _STORES_SHOWN)


def _sales(db: sa.Connection, location: str, sku: str) -> charts.Sales:
    rows = stored.periods(db, Selection(location, sku), _ALL_PERIODS).items
    return charts.Sales(
        [row.period for row in rows],
        [row.quantity for row in rows],
        [bool(row.stockout) for row in rows],
        [bool(row.promo) for row in rows],
    )


def _prediction(
    db: sa.Connection, location: str, sku: str, model: ModelRecord, changes: list[Override]
) -> charts.Prediction:
    asked = ForecastQuery(location=location, sku=sku, model=model.id, quantiles=[0.1, 0.9])
    answer = serving.answer(db, asked, record=False)
    line, name = answer.lines.row(0, named=True), f"Model {model.id}"
    plans = promotions.page(db, Selection(location, sku), _ALL_PERIODS).items
    low, high = line["quantiles"].values()
    planned = {plan.date for plan in plans if plan.promo}
    used, periods = {note["id"] for note in line["forecast_overrides"]}, answer.heading.periods
    spans = [(each.start, each.end) for each in changes if each.id in used and each.start and each.end]
    changed = {
        day
        for day in periods
        for start, end in spans
        if model.calendar.number(start) <= model.calendar.number(day) <= model.calendar.number(end)
    }
    return charts.Prediction(name, periods, line["mean"], low, high, planned=planned, changed=changed)
