"""A form's fields as the very request model that the API takes, so that both are checked by the same rules."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, ImmutableMultiDict

from app.errors import Changed, Conflict, InvalidInput
from app.web.formats import cell, words

T = TypeVar("T", bound=BaseModel)

# By the start of the type of pydantic's error.
_FAULTS = {
    "missing": ("is missing", "Fill it in."),
    "string_too_short": ("is missing", "Fill it in."),
    "string_pattern": ("is blank, or is not valid", "Fill it in again."),
    "string_too_long": ("is too long", "Shorten it to {max_length:,} characters."),
    "too_short": ("have no box ticked", "Tick at least one."),
    "greater_than_equal": ("is too low", "Make it {ge} or more."),
    "greater_than": ("is too low", "Make it more than {gt}."),
    "less_than_equal": ("is too high", "Make it {le} or less."),
    "less_than": ("is too high", "Make it less than {lt}."),
    "int_": ("is not a whole number", "Type digits only."),
    "float_": ("is not a number", "Type one such as 12.5."),
    "finite_": ("is not a number", "Type one such as 12.5."),
    "date_": ("is not a date", "Pick one from the calendar."),
    "time_": ("is not a time", "Type one such as 03:00."),
    "value_error": ("will not do", "{error}."),
    "": ("is not one of those offered", "Choose it again."),
}


class AreYouSure(Conflict):
    """The form gains a box to tick, with this `label`, which then sends `confirmed` with this `value`."""

    title = "Please check"

    def __init__(self, detail: str, label: str, value: str) -> None:
        super().__init__(detail, "If that is what you want, tick the box and save again.", label=label, confirm=value)


async def _form(request: Request) -> FormData:
    return await request.form()


SentForm = Annotated[FormData, Depends(_form)]


def parse(form: ImmutableMultiDict[str, Any], model: type[T], **more: Any) -> T:
    """From the fields of a form or a query. A blank one is left out, and one named `field[]` is a list.

    A list of boxes also sends a blank entry, by which none ticked differs from a form that has no such list.
    """
    values = {name: form.get(name) for name in model.model_fields} | more
    values = {name: value for name, value in values.items() if value}
    values |= {name: [*filter(None, form.getlist(f"{name}[]"))] for name in model.model_fields if f"{name}[]" in form}
    try:
        return model.model_validate(values, strict=False)
    except ValidationError as error:
        raise RequestValidationError([each | {"loc": ("body", *each["loc"])} for each in error.errors()]) from error


def filled(model: type[BaseModel]) -> Any:
    """A dependency that gives the request's form as a `model`."""

    async def read(form: SentForm) -> BaseModel:
        return parse(form, model)

    return Depends(read)


def in_page_words(error: RequestValidationError) -> InvalidInput:
    """The first fault, of a field that the page's script names by its label."""
    fault = error.errors()[0]
    field = next((step for step in fault["loc"][1:] if isinstance(step, str)), "form")
    cause, remedy = next(texts for kind, texts in _FAULTS.items() if fault["type"].startswith(kind))
    limits = {name: cell(value) if isinstance(value, float) else value for name, value in fault.get("ctx", {}).items()}
    remedy = remedy.format_map(limits)
    return InvalidInput(f"The `{field}` {cause}.", remedy.replace("must be", "It must be", 1), field=field)


def require_unchanged(form: FormData, now: Mapping[str, Any]) -> None:
    """Refuse a form whose `seen`, the JSON of the values that it was filled in with, is no longer true."""
    try:
        seen = dict(orjson.loads(str(form.get("seen", "{}"))))
    except (ValueError, TypeError):
        raise InvalidInput("The form is damaged.", "Reload the page.") from None
    changes = [
        f"{words(name)} was {cell(seen[name])}, and is now {cell(value)}."
        for name, value in now.items()
        if seen.get(name, value) != value
    ]
    if changes:
        raise Changed("Someone has changed these since you opened the page.", "Look at them again.", changes=changes)
