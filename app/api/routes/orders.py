"""Order runs."""

from datetime import date
from typing import Annotated

from fastapi import Depends, Header, Query, Response
from pydantic import Field

from app.api import order_body
from app.api.dependencies import Db, Id, Operator, Paging
from app.api.order_body import SentOrderBody
from app.api.replies import ALSO_CSV, WantsCsv, file_reply, json_reply
from app.api.routing import keyed_router
from app.api.uploads import STRICT
from app.files.writer import MEDIA_TYPES, write_table
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.orders import downloads, ordering, runs, storage
from app.services.orders.calls import ITEM, Item
from app.services.orders.downloads import Download
from app.services.orders.lines import FIELDS, ExplainedLine, OrderLine
from app.services.orders.runs import LineQuery, ProjectedStock, Totals
from app.services.orders.storage import Run, StoredRun
from app.store.paging import Page

router = keyed_router("Orders")

FILES = {kind.partition(";")[0]: {"schema": {"type": "string", "format": "binary"}} for kind in MEDIA_TYPES.values()}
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
    header `Idempotent-Replayed`. A different request for the same series and date supersedes the earlier line.
    """
    answer = ordering.place(db, body.call(db), caller.name, key)
    if as_csv:
        reply = file_reply(write_table(downloads.plain(answer.run, answer.lines), "csv"), "orders", "csv")
    else:
        reply = json_reply(answer.run, lines=answer.lines)
    if answer.repeated:
        reply.headers["Idempotent-Replayed"] = "true"
    return reply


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
    lines = runs.current_lines(db, run)
    return json_reply(run, lines=lines.select(FIELDS), items=lines.select(ITEM.names()))


@router.get("/orders/{id}/lines", dependencies=STRICT)
def find_lines(db: Db, id: Id, query: Annotated[LineQuery, Depends()], window: Paging) -> Page[ExplainedLine]:
    """Search, filter and sort a run's lines, each with its reason in words. The most money at stake comes first."""
    return runs.find_lines(db, id, query, window)


@router.get("/orders/{id}/totals")
def get_totals(db: Db, id: Id) -> Totals:
    """A run's units and value, and how many of its lines have each flag."""
    return runs.summary(db, id)


@router.get("/orders/{id}/stock", dependencies=STRICT)
def get_projected_stock(
    db: Db,
    id: Id,
    sku: Annotated[str, Query(examples=["48"])],
    location: Annotated[str, Query(examples=["61"])] = DEFAULT_LOCATION,
) -> ProjectedStock:
    """One line's expected stock over time, with its order and without."""
    return runs.projected_stock(db, id, location, sku)


@router.get("/orders/{id}/download", response_class=Response, responses={200: {"content": FILES}})
def download_run(db: Db, id: Id, wanted: Annotated[Download, Query()]) -> Response:
    """A run as a spreadsheet, or as a file for ERPNext's import of material requests or Odoo's of purchase orders."""
    return file_reply(downloads.download(db, id, wanted), f"orders-{id}-{wanted.layout}", wanted.format)
