"""The forms that change a quantity or a forecast, and undo that."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import Form, Request, Response

from app.api.dependencies import Db, Id, Operator
from app.services.orders import edits
from app.services.overrides import Override, OverrideRequest
from app.web.access import page_router
from app.web.formats import quantity
from app.web.forms import AreYouSure, SentForm, parse
from app.web.rendering import own_address, redirect

_OUTLANDISH = 20  # times the usual
_NEVER_OUTLANDISH = 1000  # units

router = page_router()


@router.post("/overrides")
def create_override(
    request: Request,
    db: Db,
    user: Operator,
    form: SentForm,
    group: Annotated[str, Form()] = "",
    back: str = "",
) -> Response:
    """A `group` is a category and a value, with a tab between them. With a last day, exactly those days are covered."""
    category, _, value = group.partition("\t")
    scope = {"category": category, "category_value": value, "sku": None, "location": None} if group else {}
    wanted = parse(form, OverrideRequest, prorate=bool(form.get("end")), **scope)
    _question_outlandish(db, wanted, str(form.get("confirmed")))
    override = edits.override(db, wanted, user.name)
    return redirect(request, own_address(back), f"The {_subject(override)} is changed.")


@router.post("/overrides/{id}/withdraw")
def withdraw_override(request: Request, db: Db, id: Id, user: Operator, back: str = "") -> Response:
    override = edits.withdraw(db, id, user.name, again=False)
    return redirect(request, own_address(back), f"The change to the {_subject(override)} is undone.")


def _subject(override: Override) -> str:
    return f"{override.kind} of {override.sku or override.category_value}"


def _question_outlandish(db: sa.Connection, wanted: OverrideRequest, confirmed: str) -> None:
    if wanted.factor and wanted.factor > _OUTLANDISH and confirmed != (factor := quantity(wanted.factor)):
        raise AreYouSure(f"That is {factor} times the forecast.", f"Yes, multiply it by {factor}", factor)
    if wanted.seen_quantity is None or not wanted.quantity or confirmed == (amount := quantity(wanted.quantity)):
        return
    if line := edits.open_line(db, wanted.place, wanted.sku, wanted.order_date):
        usual = max(line.quantity, line.suggested_quantity, line.demand_after_arrival)
        if wanted.quantity > max(_OUTLANDISH * usual, _NEVER_OUTLANDISH):
            detail = f"{amount} is far more than the {quantity(line.suggested_quantity)} that Restock suggests."
            raise AreYouSure(detail, f"Yes, order {amount}", amount)
