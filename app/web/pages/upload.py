"""Uploading a file: first a preview that stores nothing, and then the real thing."""

import hashlib
import secrets
from contextlib import suppress
from typing import Any, Literal

import sqlalchemy as sa
from fastapi import Request, Response
from starlette.datastructures import FormData, UploadFile

from app.api.dependencies import Db, Operator
from app.errors import Conflict, InvalidInput, Problem
from app.files import stock
from app.files.inquiry import NUMBER
from app.files.options import PAIRED, ReadOptions
from app.files.sales import SPEC as SALES
from app.files.spec import Upload
from app.services import background, history, preferences
from app.services.idempotency import KeyReused
from app.services.ingest import closures, events, item_fields, items, mappings, promotions, receipts, sales, suppliers
from app.services.ingest.upload_reports import UploadReport
from app.services.models import registry
from app.services.orders import ordering, stock_files
from app.services.orders.calls import OrderOptions
from app.store.paging import Window
from app.web.access import page_router
from app.web.formats import counted
from app.web.forms import SentForm, parse
from app.web.rendering import link, own_address, redirect, render

Kind = Literal["sales", "stock", "items", "promotions", "receipts", "suppliers", "closures", "events"]

_LEAVE_OUT = "-"
_PLAIN_TABLES = {module.SPEC.name: module for module in (items, promotions, suppliers, closures, events)}
"""The kinds whose upload has no options of its own."""
_FIELDS = {
    "stock": [column.name for column in (*stock.COLUMNS, *item_fields.ORDERING)],
    **{
        spec.name: [column.name for column in spec.columns]
        for spec in (SALES, receipts.SPEC, *(module.SPEC for module in _PLAIN_TABLES.values()))
    },
}
_SINGLE_OPTIONS = set(ReadOptions.model_fields) - {"columns", "ignore", *PAIRED}

router = page_router()


class FileChanged(Conflict):
    title = "The file has changed"


class AlreadyAdded(Conflict):
    title = "These late lines were already added"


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
def upload(request: Request, db: Db, user: Operator, form: SentForm, kind: Kind, back: str = "") -> Response:
    """A preview or a refusal comes back as part of the form, with the options that can settle it."""
    store, back = "store" in form, own_address(back or link("/upload", kind=kind))
    meanings = dict(zip(_texts(form, "header[]"), _texts(form, "meaning[]"), strict=False))
    shared: dict[str, Any] = {"kind": kind, "form": form, "meanings": meanings, "fields": _FIELDS[kind]}
    shared |= {"given": _answers(form), "key": secrets.token_hex(16)}
    try:
        with db.begin_nested():
            table = _table(db, form, meanings, user.name)
            digest = hashlib.sha256(table.data).hexdigest()
            if store and form.get("digest", digest) != digest:
                raise FileChanged("It is no longer the file that was previewed.", "Preview it again.")
            outcome = _take(db, kind, table, form, not store, digest)
    except Problem as problem:
        if store and isinstance(problem, AlreadyAdded):
            return redirect(request, back, f"{problem.title}, so nothing changed.")
        return render(request, "upload_reply.html", status=problem.status, problem=problem.document(), **shared)
    if not store:
        return render(request, "upload_reply.html", problem=None, digest=digest, **outcome, **shared)
    if kind == "stock":
        return redirect(request, link("/orders", order_date=outcome["run"].order_date), "The orders are ready.")
    report = outcome["upload_report"]
    return redirect(
        request, back, f"The {kind} are stored: {counted(report.added, 'record')} added and {report.changed:,} changed."
    )


def _texts(form: FormData, name: str) -> list[str]:
    return [str(value) for value in form.getlist(name)]


def _answers(form: FormData) -> list[str]:
    """Those of earlier previews that are still ticked, and then the new ones, each as a query writes it."""
    new = zip(_texts(form, "answer[]"), _texts(form, "number[]"), strict=False)
    written = [
        (number and answer.removesuffix(NUMBER) + number) if answer.endswith(NUMBER) else answer
        for answer, number in new
    ]
    return [answer for answer in dict.fromkeys([*_texts(form, "given[]"), *written]) if answer]


def _table(db: sa.Connection, form: FormData, meanings: dict[str, str], by: str) -> Upload:
    """`meanings` gives each header the field that the user chose for it, if any."""
    file = form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise InvalidInput("No file was chosen.", "Choose one, and try again.", field="file")
    given = [answer.partition("=")[::2] for answer in _answers(form)]
    given += [(name, str(form[name])) for name in _SINGLE_OPTIONS if form.get(name)]
    given += [("blank", f"quantity:{form['blank']}")] if form.get("blank") else []
    for header, field in meanings.items():
        given += [("ignore", header) if field == _LEAVE_OUT else ("map", f"{field}:{header}")] if field else []
    mapping = mappings.named(db, str(form["mapping"])) if form.get("mapping") else None
    return Upload(file.file.read(), ReadOptions.parse(given), mapping, sender=by, name=file.filename)


def _take(db: sa.Connection, kind: Kind, table: Upload, form: FormData, dry_run: bool, digest: str) -> dict[str, Any]:
    """Hand the table to its service, and return what the preview shows."""
    if kind == "stock":
        call = stock_files.read(db, table, parse(form, OrderOptions, dry_run=dry_run))
        return {"run": ordering.place(db, call, table.sender).run, "reading": call.reading}
    if kind == "sales":
        upload_report: UploadReport = _take_sales(db, table, form, dry_run, digest)
    elif kind == "receipts":
        upload_report = background.upload(
            db, receipts.upload, table, dry_run=dry_run, skip_impossible=bool(form.get("skip_impossible"))
        )
    else:
        upload_report = background.upload(db, _PLAIN_TABLES[kind].upload, table, dry_run=dry_run)
    return {"upload_report": upload_report, "reading": upload_report.read}


def _take_sales(db: sa.Connection, table: Upload, form: FormData, dry_run: bool, digest: str) -> UploadReport:
    """The key of late lines is their file, so that no way of trying again adds them twice, unless that is asked for."""
    options = parse(form, sales.SalesOptions, dry_run=dry_run)
    key = f"page-{form.get('key') if form.get('again') else digest}" if options.mode == "add" else None
    with suppress(KeyReused):
        if not (report := background.upload(db, sales.upload, table, options, key)).is_replay:
            return report
    raise AlreadyAdded(
        "This very file is among the uploads.", "Its sales are stored, and there is nothing to do.", field="again"
    )
