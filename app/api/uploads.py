"""What the routes for tables ask for by type: a table in the body or in a form, and a choice of stored rows."""

import inspect
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request, params
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.utils import get_flat_params
from pydantic.fields import FieldInfo
from starlette.datastructures import UploadFile

from app.errors import InvalidInput
from app.files.errors import BadTable
from app.files.options import PAIRED, ReadOptions
from app.files.spec import Upload
from app.files.writer import MEDIA_TYPES
from app.services.ingest import mappings
from app.services.ingest.selection import EARLIEST, LATEST, Selection
from app.services.ingest.upload_log import Deletion


def table_body(*rows: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes a table, with these rows as its example."""
    file = {"schema": {"type": "string", "format": "binary"}}
    as_json = {"rows": {"type": "array", "items": {"type": "object"}, "minItems": 1}}
    as_csv = "".join(",".join(map(str, line)) + "\n" for line in (rows[0], *(row.values() for row in rows)))
    content = {
        "application/json": {
            "schema": {"type": "object", "properties": as_json, "required": ["rows"], "additionalProperties": False},
            "example": {"rows": rows},
        },
        "text/csv": {"schema": {"type": "string"}, "example": as_csv},
        MEDIA_TYPES["xlsx"]: file,
        "application/octet-stream": file,
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": file["schema"]}}},
    }
    description = "Rows as JSON, or a CSV, xlsx or Parquet file. Any of them may be gzipped."
    return {"requestBody": {"required": True, "description": description, "content": content}}


async def _documented_options(**_: Any) -> None:
    """Declares the fields of `ReadOptions` as parameters. `ReadOptions.parse` reads them, as it does for the pages."""


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    name = "map" if name == "columns" else name
    repeats = name in (*PAIRED, "ignore")
    query = Query(description=f"{field.description}{' Repeatable.' * repeats}")
    kind: Any = list[str] | None if repeats else field.annotation
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, query])


_READING = inspect.Signature([_parameter(name, field) for name, field in ReadOptions.model_fields.items()])
_documented_options.__signature__ = _READING  # type: ignore[attr-defined]


async def sent_table(
    request: Request,
    _: Annotated[None, Depends(_documented_options)],
    mapping: Annotated[str | None, Query(description="A saved mapping. The other parameters win over it.")] = None,
    file_name: Annotated[str | None, Query(max_length=255, description="For the list of uploads.")] = None,
) -> Upload:
    def saved() -> ReadOptions:
        with request.app.state.engine.connect() as db:
            return mappings.named(db, str(mapping))

    options = ReadOptions.parse(pair for pair in request.query_params.multi_items() if pair[0] in _READING.parameters)
    beneath = await run_in_threadpool(saved) if mapping is not None else None
    sent = Upload(b"", options, beneath, sender=request.state.caller.name, name=file_name)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return replace(sent, data=await request.body())
    async with request.form() as form:
        parts = [part for _, part in form.multi_items()]
        # An option in the form, such as dry_run, must not be passed over in silence.
        if len(parts) != 1 or not isinstance(parts[0], UploadFile):
            raise BadTable("The form must hold one file, and nothing else.", "Put any options in the query.")
        return replace(sent, data=await parts[0].read(), name=file_name or parts[0].filename)


def _parameters(request: Request) -> list[str]:
    parameters = get_flat_params(request.scope["route"].dependant)
    return [parameter.alias for parameter in parameters if not isinstance(parameter.field_info, params.Header)]


async def only_known_parameters(request: Request) -> None:
    """A misspelt `dry_run` or `sku` would otherwise store or delete what the caller meant to spare."""
    known = _parameters(request) if request.query_params else []
    for name in request.query_params:
        if name not in known:
            raise InvalidInput(f"The parameter {name!r} is not known.", f"Use any of: {', '.join(known)}.", field=name)


async def _series(
    location: Annotated[str | None, Query(description="Only this location.")] = None,
    sku: Annotated[str | None, Query(description="Only this SKU.", examples=["48"])] = None,
) -> Selection:
    return Selection(location, sku)


ChosenSeries = Annotated[Selection, Depends(_series)]


async def _dates(
    since: Annotated[date | None, Query(description="Only from this date.")] = None,
    through: Annotated[date | None, Query(description="Only up to this date, included.")] = None,
) -> tuple[date, date]:
    since, through = (min(max(day, EARLIEST), LATEST) for day in (since or EARLIEST, through or LATEST))
    return since, through


ChosenDates = Annotated[tuple[date, date], Depends(_dates)]


async def _cells(chosen: ChosenSeries, dates: ChosenDates) -> Selection:
    return Selection(chosen.location, chosen.sku, *dates)


async def _meant(
    request: Request, all: Annotated[bool, Query(description="Needed to delete with no other parameter.")] = False
) -> None:
    if not all and not set(request.query_params) - {"all"}:
        filters = ", ".join(name for name in _parameters(request) if name != "all")
        raise InvalidInput(
            "Nothing says what to delete.", f"Choose by any of {filters}, or send all=true.", field="all"
        )


async def _deletion(request: Request) -> Deletion:
    filters = {name: value for name, value in request.query_params.items() if name != "all"}
    return Deletion(request.state.caller.name, filters)


Deleting = Annotated[Deletion, Depends(_deletion)]
"""`deletion.of(db, kind, delete, ...)` puts it in the list of uploads, where it can be undone."""
SentTable = Annotated[Upload, Depends(sent_table)]
"""Put it before `Db`, so that no connection is held while a large body arrives."""
ChosenCells = Annotated[Selection, Depends(_cells)]
DryRun = Annotated[bool, Query(description="Give the reply, and store nothing.")]
Replacing = Annotated[Literal["replace"] | None, Query(description="Clear whatever a row leaves blank or out.")]
OnlySupplier = Annotated[str | None, Query(description="Only this supplier.", examples=["Acme"])]
STRICT = [Depends(only_known_parameters)]
DELETING = [*STRICT, Depends(_meant)]
