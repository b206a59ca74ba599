"""Suppliers: their terms, order days and closures, and the forms that change them."""

from datetime import date
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Request, Response
from pydantic import BaseModel, create_model

from app.api.dependencies import Db, Operator
from app.errors import Conflict, NotFound
from app.services import preferences, supplier_overview
from app.services.fields import Day, Name
from app.services.ingest import closures, item_fields, suppliers
from app.services.ingest.closures import ClosureSelection
from app.services.ingest.upload_log import Deletion
from app.services.ingest.weekdays import SEPARATOR, WEEKDAYS
from app.services.preferences import Weekday
from app.store import versions
from app.store.paging import Window
from app.web import supplier_charts
from app.web.access import page_router
from app.web.forms import SentForm, filled, require_unchanged
from app.web.paging import Rows
from app.web.rendering import link, redirect, render
from app.web.typed_rows import store_row

router = page_router()

_NUMBERS: dict[str, Any] = {
    column.name: (item_fields.sent_type(column) | None, None) for column in suppliers.TERMS if column.kind == "number"
}
SupplierForm = create_model("SupplierForm", supplier=(Name, ...), order_days=(list[Weekday], []), **_NUMBERS)


class ClosureForm(BaseModel):
    supplier: Name
    start: Day
    end: Day


def _own_terms(db: sa.Connection, supplier: str) -> dict[str, Any]:
    """As the form shows them. All are null if there is no row."""
    rows = suppliers.stored(db).filter(supplier=supplier).drop("supplier")
    return rows.row(0, named=True) if len(rows) else dict.fromkeys(rows.columns)


def _view(supplier: str) -> str:
    return link("/suppliers/view", supplier=supplier)


@router.get("/suppliers")
def list_suppliers(request: Request, db: Db, window: Rows, search: str = "") -> Response:
    found, today = supplier_overview.page(db, window, search=search.strip()), preferences.load(db).today()
    # Those that close come first, and then the largest.
    charted = sorted(found.items, key=lambda each: (not each.closures, -each.items))[: supplier_charts.MOST_ROWS]
    chart = supplier_charts.coming_weeks([each for each in found.items if each in charted], today)
    shared: dict[str, Any] = {"today": today, "weekdays": WEEKDAYS}
    return render(request, "suppliers.html", found=found, search=search, chart=chart, charted=len(charted), **shared)


@router.get("/suppliers/view")
def show_supplier(request: Request, db: Db, window: Rows, supplier: str) -> Response:
    if not (found := supplier_overview.page(db, Window(1), supplier).items):
        raise NotFound(f"No supplier is called {supplier!r}.", "Choose one from the list of suppliers.")
    today = preferences.load(db).today()
    return render(
        request,
        "supplier.html",
        supplier=found[0],
        stored=_own_terms(db, supplier),
        closures=closures.page(db, ClosureSelection(supplier), window),
        chart=supplier_charts.coming_weeks(found, today),
        today=today,
        weekdays=WEEKDAYS,
    )


@router.post("/suppliers")
def save_supplier(
    request: Request, db: Db, user: Operator, form: SentForm, terms: Annotated[BaseModel, filled(SupplierForm)]
) -> Response:
    """A form with nothing `seen` adds a supplier."""
    row = terms.model_dump()
    name, row["order_days"] = row["supplier"], SEPARATOR.join(row["order_days"]) or None
    with versions.writing(db):
        stored = _own_terms(db, name)
        if "seen" not in form and any(value is not None for value in stored.values()):
            raise Conflict(f"{name!r} already has terms.", "Open it from the list to edit them.", field="supplier")
        require_unchanged(form, stored)
        store_row(db, suppliers.upload, row, name, user.name, replace=True)
    return redirect(request, _view(name), "The terms are saved. They count from the next run of orders.")


@router.post("/suppliers/delete")
def delete_supplier(request: Request, db: Db, user: Operator, supplier: str) -> Response:
    Deletion(user.name, {"supplier": supplier}).of(db, "suppliers", suppliers.delete, supplier)
    return redirect(request, link("/suppliers"), "The terms are deleted. Past uploads can undo that.")


@router.post("/suppliers/closures")
def add_closure(
    request: Request, db: Db, user: Operator, closure: Annotated[ClosureForm, filled(ClosureForm)]
) -> Response:
    store_row(db, closures.upload, closure.model_dump(), closure.supplier, user.name)
    return redirect(request, _view(closure.supplier), "The closure is saved. The next run of orders buys ahead of it.")


@router.post("/suppliers/closures/delete")
def remove_closure(request: Request, db: Db, user: Operator, supplier: str, start: date) -> Response:
    deletion = Deletion(user.name, {"supplier": supplier, "start": start})
    with versions.writing(db):
        deletion.of(db, "closures", closures.delete, ClosureSelection(supplier, start))
        remains = supplier_overview.page(db, Window(1), supplier).total
    return redirect(request, _view(supplier) if remains else link("/suppliers"), "The closure is removed.")
