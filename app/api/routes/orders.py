"""Order runs."""

from datetime import date
from typing import Annotated

import polars as pl
from fastapi import Depends, Header, Query, Response
from pydantic import Field

from app.api import order_body
from app.api.dependencies import Db, Id, Operator, Paging
from app.api.order_body import SentOrderBody
from app.api.replies import A_FILE, ALSO_CSV, WantsCsv, file_reply, json_reply
from app.api.routes.current_orders import OrderDate
from app.api.routing import keyed_router
from app.api.turns import Turns
from app.api.uploads import STRICT
from app.files.writer import write_table
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.orders import current, downloads, ordering, review, storage
from app.services.orders.calls import ITEM, Item
from app.services.orders.downloads import Download
from app.services.orders.lines import FIELDS, OrderLine
from app.services.orders.projection import ProjectedStock
from app.services.orders.reasons import ExplainedLine
from app.services.orders.review import CurrentOrders, LineFilters, LineQuery, Totals
from app.services.orders.storage import Run, StoredRun
from app.store.paging import Page

router = keyed_router("Orders")
_turns = Turns(0.05)

IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", min_length=1, max_length=255, description="A repeat gets the first reply."),
]


class OrderReply(Run):
    lines: list[OrderLine] = Field(description="One for each item, in the same order.")


class RunWithInputs(StoredRun):
    lines: list[OrderLine]
    items: list[Item] = Field(description="The items as sent, with the terms on which each was ordered.")


@router.post(
    "/orders", response_model=OrderReply, responses=ALSO_CSV, dependencies=STRICT, openapi_extra=order_body.described()
)
def order(caller: Operator, body: SentOrderBody, db: Db, as_csv: WantsCsv, key: IdempotencyKey = None) -> Response:
    """What to order on `order_date`, given each item's stock that morning and what is already on its way.

    The run is stored. Retrying is safe: the same request on the same model and data gets the same run, with the
    header `Idempotent-Replayed`, while that run stands. Any other call supersedes the series' line for that date.
    """
    with _turns.take():
        answer = ordering.place(db, body.call(db), caller.name, key)
    if as_csv:
        table = downloads.plain(answer.lines, pl.lit(answer.run.id, pl.Int64), answer.run.order_date)
        reply = file_reply(write_table(table, "csv"), "orders", "csv")
    else:
        reply = json_reply(answer.run, lines=answer.lines)
    if answer.repeated:
        reply.headers["Idempotent-Replayed"] = "true"
    return reply


@router.post("/orders/current/rerun", dependencies=STRICT)
def run_again(caller: Operator, db: Db, order_date: OrderDate = None) -> CurrentOrders:
    """Order again on the same stock, with today's sales, items, settings, overrides and champion."""
    return review.summary(db, current.of_date(db, ordering.run_again(db, order_date, caller.name)))


@router.get("/orders", dependencies=STRICT)
def list_runs(
    db: Db, window: Paging, order_date: Annotated[date | None, Query(description="Only this date's runs.")] = None
) -> Page[StoredRun]:
    """The stored runs, the latest first, without their lines."""
    return storage.page(db, window, order_date)


@router.get("/orders/{id}", response_model=RunWithInputs, responses=ALSO_CSV)
def get_run(db: Db, id: Id, as_csv: WantsCsv) -> Response:
    """A run with its inputs and all its lines, showing the quantities that planners have set since."""
    if as_csv:
        return download_run(db, id, Download())
    run = storage.get(db, id)
    lines = current.of_run(db, run).lines
    return json_reply(run, lines=lines.select(FIELDS), items=lines.select(ITEM.names()))


@router.get("/orders/{id}/lines", dependencies=STRICT)
def find_lines(db: Db, id: Id, query: Annotated[LineQuery, Depends()], window: Paging) -> Page[ExplainedLine]:
    """Search, filter and sort a run's lines, each with its reason in words. The most money at stake comes first."""
    return review.find_lines(db, current.of_run(db, storage.get(db, id)), query, window)


@router.get("/orders/{id}/totals", dependencies=STRICT)
def get_totals(db: Db, id: Id, filters: Annotated[LineFilters, Depends()]) -> Totals:
    """A run's units and value, and how many of its lines have each flag."""
    return review.totals(current.of_run(db, storage.get(db, id)), filters)


@router.get("/orders/{id}/stock", dependencies=STRICT)
def get_projected_stock(
    db: Db,
    id: Id,
    sku: Annotated[str, Query(examples=["48"])],
    location: Annotated[str, Query(examples=["61"])] = DEFAULT_LOCATION,
) -> ProjectedStock:
    """One line's expected stock over time, with its order and without."""
    return current.projected_stock(db, current.line(db, storage.get(db, id), location, sku))


@router.get("/orders/{id}/download", response_class=Response, responses=A_FILE)
def download_run(db: Db, id: Id, wanted: Annotated[Download, Query()]) -> Response:
    """The run's lines that the filters choose: for a spreadsheet, for an ERP, or as a purchase order to send."""
    return file_reply(*downloads.of_run(db, id, wanted), wanted.format)
