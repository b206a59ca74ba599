"""This week's orders, or on a first visit the way to them."""

from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import Query, Request, Response

from app.api.dependencies import Db, Id, Operator
from app.api.replies import file_reply
from app.services import history, jobs, preferences
from app.services.flags import FLAGS
from app.services.models import registry
from app.services.orders import current, downloads, edits, review, storage
from app.services.orders.downloads import Download
from app.services.orders.review import LineQuery
from app.services.overrides import OverrideRequest
from app.store.paging import Window
from app.web.access import page_router
from app.web.forms import filled, parse
from app.web.paging import Rows
from app.web.rendering import link, own_address, redirect, render

router = page_router()


@router.get("")
def enter(request: Request) -> Response:
    return redirect(request, link("/orders"))


@router.get("/orders")
def show_orders(
    request: Request,
    db: Db,
    window: Rows,
    id: Annotated[int | None, Query(alias="run", ge=1, lt=2**31)] = None,
    view: Literal["flagged", "to_order", "all"] | None = None,
) -> Response:
    run = storage.get(db, id) if id else next(iter(storage.page(db, Window(1)).items), None)
    if run is None:
        return _first_steps(request, db)
    orders = current.of_run(db, run)
    totals = review.totals(orders)
    view = view or ("flagged" if totals.flagged else "to_order" if totals.to_order else "all")
    query = parse(request.query_params, LineQuery, only=None if view == "all" else view)
    lines = review.find_lines(db, orders, query, window)
    return render(request, "orders.html", run=run, totals=totals, view=view, query=query, lines=lines, flags=FLAGS)


@router.get("/orders/runs")
def show_runs(request: Request, db: Db, window: Rows) -> Response:
    return render(request, "runs.html", runs=storage.page(db, window))


@router.get("/orders/{id}/download")
def download_orders(request: Request, db: Db, id: Id) -> Response:
    wanted = parse(request.query_params, Download)
    return file_reply(*downloads.of_run(db, id, wanted), wanted.format)


@router.post("/overrides")
def create_override(
    request: Request,
    db: Db,
    user: Operator,
    wanted: Annotated[OverrideRequest, filled(OverrideRequest)],
    back: str = "",
) -> Response:
    override = edits.override(db, wanted, user.name)
    return redirect(request, own_address(back), f"The {override.kind} of {override.sku} is changed.")


@router.post("/overrides/{id}/withdraw")
def withdraw_override(request: Request, db: Db, id: Id, user: Operator, back: str = "") -> Response:
    override = edits.withdraw(db, id, user.name)
    return redirect(request, own_address(back), f"The change to the {override.kind} of {override.sku} is undone.")


def _first_steps(request: Request, db: sa.Connection) -> Response:
    return render(
        request,
        "first_steps.html",
        settings=preferences.load(db),
        sales=history.summary(db),
        champion=registry.champion(db),
        jobs=jobs.page(db, Window(1), "train").items,
    )
