"""Uploading a file: first a preview that stores nothing, and then the real thing."""

import secrets
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import Depends, Request, Response
from starlette.datastructures import FormData, UploadFile

from app.api.dependencies import Db, Operator
from app.errors import InvalidInput, Problem
from app.files.spec import ReadOptions, Upload
from app.services import background, history, preferences
from app.services.ingest import items, mappings, promotions, receipts, sales
from app.services.ingest.sales.contract import SPEC as SALES
from app.services.ingest.upload_reports import UploadReport
from app.services.models import registry
from app.services.orders import ordering, stock_files
from app.services.orders.calls import OrderOptions
from app.store.paging import Window
from app.web.access import page_router
from app.web.formats import counted
from app.web.forms import parse
from app.web.rendering import link, own_address, redirect, render

Kind = Literal["sales", "stock", "items", "promotions", "receipts"]

_LEAVE_OUT = "-"
_FIELDS = {
    "stock": ["location", "sku", "on_hand", "on_order", "due_date", "reference", "reserved"],
    **{
        spec.name: [column.name for column in spec.columns]
        for spec in (SALES, items.SPEC, promotions.SPEC, receipts.SPEC)
    },
}

router = page_router()


async def _form(request: Request) -> FormData:
    return await request.form()


@router.get("/upload")
def show_upload(request: Request, db: Db, kind: Kind = "sales") -> Response:
    return render(
        request,
        "upload.html",
        kind=kind,
        today=preferences.load(db).today(),
        sales=history.summary(db),
        champion=registry.champion(db),
        mappings=mappings.page(db, Window()).items,
    )


@router.post("/upload")
def upload(
    request: Request, db: Db, user: Operator, form: Annotated[FormData, Depends(_form)], kind: Kind, back: str = ""
) -> Response:
    """A preview or a refusal comes back as part of the form, with the options that can settle it."""
    store = "store" in form
    meanings = dict(zip(map(str, form.getlist("header[]")), map(str, form.getlist("meaning[]")), strict=False))
    shared: dict[str, Any] = {
        "kind": kind,
        "form": form,
        "meanings": meanings,
        "fields": _FIELDS[kind],
        "key": secrets.token_hex(16),
    }
    try:
        with db.begin_nested():
            outcome = _take(db, kind, _table(db, form, meanings), form, not store, user.name)
    except Problem as problem:
        return render(request, "upload_reply.html", status=problem.status, problem=problem.document(), **shared)
    if not store:
        return render(request, "upload_reply.html", problem=None, **outcome, **shared)
    if kind == "stock":
        return redirect(request, link("/orders", run=outcome["run"].id), "The orders are ready.")
    upload_report = outcome["upload_report"]
    notice = (
        f"The {kind} are stored: {counted(upload_report.added, 'record')} added and {upload_report.changed:,} changed."
    )
    return redirect(request, own_address(back or link("/upload", kind=kind)), notice)


def _table(db: sa.Connection, form: FormData, meanings: dict[str, str]) -> Upload:
    """`meanings` gives each header the field that the user chose for it, if any."""
    file = form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise InvalidInput("No file was chosen.", "Choose one, and try again.", field="file")
    columns = {field: header for header, field in meanings.items() if field not in ("", _LEAVE_OUT)}
    ignore = [header for header, field in meanings.items() if field == _LEAVE_OUT]
    given = parse(form, ReadOptions, columns=columns, ignore=ignore)
    return Upload(file.file.read(), mappings.beneath(db, str(form.get("mapping", "")) or None, given))


def _take(db: sa.Connection, kind: Kind, table: Upload, form: FormData, dry_run: bool, by: str) -> dict[str, Any]:
    """Hand the table to its service, and return what the preview shows."""
    if kind == "stock":
        answer = ordering.place(db, stock_files.read(db, table, parse(form, OrderOptions, dry_run=dry_run)), by)
        return {"run": answer.run, "reading": answer.run.reading}
    if kind == "sales":
        options = parse(form, sales.SalesOptions, dry_run=dry_run)
        # Late lines need a key, so that pressing the button twice cannot add them twice. Each preview makes one.
        key = str(form.get("key", "")) if options.mode == "add" else None
        upload_report: UploadReport = background.upload(db, sales.upload, table, options, key)
    elif kind == "receipts":
        upload_report = background.upload(
            db, receipts.upload, table, dry_run=dry_run, skip_impossible=bool(form.get("skip_impossible"))
        )
    else:
        store = items.upload if kind == "items" else promotions.upload
        upload_report = background.upload(db, store, table, dry_run=dry_run)
    return {"upload_report": upload_report, "reading": upload_report.read}
