"""What `POST /orders` is sent: a JSON request, or a stock file with its options in the query."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from app.api.uploads import DryRun, SentTable, table_body
from app.errors import InvalidInput
from app.files.limits import refuse_large_json
from app.files.spec import Upload
from app.services.fields import Day, ModelId
from app.services.orders import calls, stock_files
from app.services.orders.calls import EXAMPLE, OrderCall, OrderOptions, OrderRequest

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")


@dataclass(frozen=True)
class OrderBody:
    """`options` are those of the query. They apply to JSON too: a `dry_run` there must never be passed over."""

    upload: Upload
    options: dict[str, Any]
    labelled_json: bool

    def call(self, db: sa.Connection) -> OrderCall:
        try:
            options = OrderOptions(**self.options)
            if not self.labelled_json and not _JSON_START.match(self.upload.data):
                return stock_files.read(db, self.upload, options)
            refuse_large_json(self.upload.data)
            request = OrderRequest.model_validate_json(self.upload.data.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            faults = error.errors(include_url=False, include_input=False)
            raise RequestValidationError([{**fault, "loc": ("body", *fault["loc"])} for fault in faults]) from None
        for name in options.model_fields_set:
            if name in request.model_fields_set and getattr(request, name) != getattr(options, name):
                raise InvalidInput(f"{name} differs between the query and the body.", "Send it once.", field=name)
            setattr(request, name, getattr(options, name))
        return calls.from_request(request)


async def _order_body(
    request: Request,
    upload: SentTable,
    order_date: Annotated[
        Day | None, Query(description="For a file. By default, today.", examples=[EXAMPLE["order_date"]])
    ] = None,
    model: Annotated[ModelId | None, Query(description="For a file. By default, the champion.")] = None,
    budget: Annotated[float | None, Query(ge=0, description="For a file: the most that the run may cost.")] = None,
    supplier_minimum: Annotated[
        list[str] | None, Query(description="For a file: a least order value, as `Acme:500`. Repeatable.")
    ] = None,
    dry_run: DryRun = False,
) -> OrderBody:
    try:
        minimums = {name: float(value) for name, _, value in (pair.rpartition(":") for pair in supplier_minimum or [])}
    except ValueError:
        remedy = "Write it as supplier_minimum=Acme:500."
        raise InvalidInput("supplier_minimum needs a supplier and a value.", remedy, field="supplier_minimum") from None
    options: dict[str, Any] = {"order_date": order_date, "model": model, "budget": budget}
    options |= {"supplier_minimums": minimums or None, "dry_run": dry_run or None}
    given = {name: value for name, value in options.items() if value is not None}
    return OrderBody(upload, given, "json" in request.headers.get("content-type", ""))


SentOrderBody = Annotated[OrderBody, Depends(_order_body)]


def described() -> dict[str, Any]:
    """The route's `openapi_extra`."""
    schema = OrderRequest.model_json_schema()
    definitions = schema.pop("$defs")

    def inlined(node: Any) -> Any:
        if isinstance(node, dict):
            target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
            return {name: inlined(value) for name, value in target.items()}
        return [inlined(value) for value in node] if isinstance(node, list) else node

    extra = table_body({"location": "61", "sku": "48", "on_hand": 3, "on_order": 3, "due_date": "2024-04-22"})
    extra["requestBody"]["description"] = "The request as JSON, or a stock report as CSV, xlsx or Parquet."
    extra["requestBody"]["content"]["application/json"] = {"schema": inlined(schema), "example": EXAMPLE}
    return extra
