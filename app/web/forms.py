"""A form's fields as the very request model that the API takes, so that both are checked by the same rules."""

from typing import Any, TypeVar

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.datastructures import ImmutableMultiDict

T = TypeVar("T", bound=BaseModel)


def parse(form: ImmutableMultiDict[str, Any], model: type[T], **more: Any) -> T:
    """From the fields of a form or a query. A blank one is left out, and one named `field[]` is a list."""
    values = {name: form.getlist(f"{name}[]") or form.get(name) for name in model.model_fields} | more
    try:
        return model.model_validate({name: value for name, value in values.items() if value}, strict=False)
    except ValidationError as error:
        raise RequestValidationError([each | {"loc": ("body", *each["loc"])} for each in error.errors()]) from error


def filled(model: type[BaseModel]) -> Any:
    """A dependency that gives the request's form as a `model`."""

    async def read(request: Request) -> BaseModel:
        return parse(await request.form(), model)

    return Depends(read)
