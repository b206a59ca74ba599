"""The current orders, or on a first visit the way to them."""

from datetime import date
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import Depends, Query, Request, Response

from app.api.dependencies import Db, Id, Operator
from app.api.replies import file_reply
from app.services import history, jobs, preferences
from app.services.flags import FLAGS
from app.services.forecasts import monitoring
from app.services.models import registry
from app.services.orders import current, downloads, freshness, ordering, placing, review, storage
from app.services.orders.current import Orders
from app.services.orders.downloads import Download
from app.services.orders.review import LineFilters, LineQuery, Only
from app.store.paging import Page, Window
from app.web.access import page_router
from app.web.forms import parse
from app.web.paging import Rows
from app.web.rendering import link, own_address, redirect, render

_GROUPS_SHOWN = Window(8)
_DATES_OFFERED = 12
_QUICK_TO_SCORE = 2000  # series

router = page_router()


def _chosen_orders(
    db: Db, id: Annotated[int | None, Query(alias="run", ge=1, lt=2**31)] = None, order_date: date | None = None
) -> Orders | None:
    """One run's, or else the current ones. None before the first run."""
    if id:
        return current.of_run(db, storage.get(db, id))
    return current.of_date(db, order_date) if current.order_dates(db) else None


@router.get("")
def enter(request: Request) -> Response:
    return redirect(request, link("/orders"))


@router.get("/orders")
def show_orders(
    request: Request,
    db: Db,
    window: Rows,
    orders: Annotated[Orders | None, Depends(_chosen_orders)],
    view: Literal[Only, "all"] | None = None,
    wait: bool = False,
) -> Response:
    """Purchases or transfers, and never both, so that every total and download on the page is of one kind."""
    if orders is None:
        return _first_steps(request, db)
    whole, asked = review.totals(orders), parse(request.query_params, LineFilters, only=None)
    kind = asked.kind or ("transfer" if asked.source or not whole.lines else "purchase")
    filters = asked.model_copy(update={"kind": kind})
    chosen = whole if filters == LineFilters(kind=kind) and not whole.sources else review.totals(orders, filters)
    totals = chosen.transfers if kind == "transfer" else chosen
    view = view or ("flagged" if totals.flagged else "to_order" if totals.to_order else "all")
    query = parse(request.query_params, LineQuery, kind=kind, only=None if view == "all" else view)
    run = next(iter(orders.runs.values())) if request.query_params.get("run") else None
    return render(
        request,
        "orders.html",
        orders=orders,
        run=run,
        whole=whole,
        totals=totals,
        chosen=chosen,
        view=view,
        query=query,
        lines=review.find_lines(db, orders, query, window),
        flags=FLAGS,
        **({} if run else _desk(db, orders, filters, wait)),
    )


def _desk(db: sa.Connection, orders: Orders, filters: LineFilters, wait: bool) -> dict[str, Any]:
    """What only the current orders have. A supplier's or a source's order is all its lines, whatever the search."""
    chosen, own, placed = filters.model_copy(update={"search": None, "flag": None}), None, []
    groups = _grouped(db, orders, chosen, _GROUPS_SHOWN)
    if filters.supplier or filters.no_supplier or filters.source:
        origin = filters.model_dump(include={"supplier", "source"})
        placed = placing.page(db, Window(), order_date=orders.day, **origin).items
        own = review.as_one_order(db, orders, chosen) if filters.source else next(iter(groups.items), None)
    return {
        "dates": current.order_dates(db, _DATES_OFFERED),
        "changed": freshness.changes(db, orders),
        "groups": groups,
        "own": own,
        "placed": placed,
        "drift": monitoring.calls_for_training(db) if wait or history.summary(db).series <= _QUICK_TO_SCORE else None,
    }


def _grouped(db: sa.Connection, orders: Orders, filters: LineFilters, window: Window) -> Page[Any]:
    return (review.by_route if filters.kind == "transfer" else review.by_supplier)(db, orders, filters, window)


@router.get("/orders/drift")
def show_drift(request: Request, db: Db) -> Response:
    """The part of the orders page that may have to read the whole history."""
    return render(request, "drift.html", drift=monitoring.calls_for_training(db))


@router.get("/orders/suppliers")
@router.get("/orders/transfers")
def show_groups(request: Request, db: Db, window: Rows, order_date: date | None = None) -> Response:
    orders, kind = current.of_date(db, order_date), "transfer" if request.url.path.endswith("transfers") else "purchase"
    groups = _grouped(db, orders, parse(request.query_params, LineFilters, kind=kind), window)
    return render(request, "order_groups.html", orders=orders, kind=kind, groups=groups)


@router.get("/orders/runs")
def show_runs(request: Request, db: Db, window: Rows) -> Response:
    return render(request, "runs.html", runs=storage.page(db, window))


@router.get("/orders/download")
def download_current_orders(request: Request, db: Db, order_date: date | None = None) -> Response:
    wanted = parse(request.query_params, Download)
    return file_reply(*downloads.of_date(db, order_date, wanted), wanted.format)


@router.get("/orders/{id}/download")
def download_run(request: Request, db: Db, id: Id) -> Response:
    wanted = parse(request.query_params, Download)
    return file_reply(*downloads.of_run(db, id, wanted), wanted.format)


@router.post("/orders/rerun")
def run_again(request: Request, db: Db, user: Operator, order_date: date | None = None, back: str = "") -> Response:
    ordering.run_again(db, order_date, user.name)
    return redirect(request, own_address(back), "The orders were run again on the same stock.")


def _first_steps(request: Request, db: sa.Connection) -> Response:
    return render(
        request,
        "first_steps.html",
        settings=preferences.load(db),
        sales=history.summary(db),
        champion=registry.champion(db),
        jobs=jobs.page(db, Window(1), "train").items,
    )
