"""What the routes for tables ask for by type: a table in the body or in a form, and a choice of stored rows."""

from dataclasses import replace
from datetime import date
from typing import Annotated, Any

from fastapi import Depends, Query, Request, params
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.utils import get_flat_params
from starlette.datastructures import UploadFile

from app.errors import InvalidInput
from app.files.errors import BadTable
from app.files.spec import DateOrder, DecimalMark, ReadOptions, Upload, WideValues
from app.files.writer import MEDIA_TYPES
from app.services.ingest import mappings
from app.services.ingest.selection import EARLIEST, LATEST, Selection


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


async def read_options(
    request: Request,
    map: Annotated[list[str] | None, Query(description="Names a field's column, as `sku:Artikel`. Repeatable.")] = None,
    ignore: Annotated[list[str] | None, Query(description="The header of a column to leave out. Repeatable.")] = None,
    mapping: Annotated[str | None, Query(description="A saved mapping. The other parameters win over it.")] = None,
    date_order: Annotated[DateOrder | None, Query(description="Settles dates such as 03/04/2026.")] = None,
    decimal: Annotated[DecimalMark | None, Query(description="The decimal mark. Settles 1,234.")] = None,
    sheet: Annotated[str | None, Query(description="The sheet of a workbook to read.")] = None,
    values: Annotated[WideValues | None, Query(description="What a table with one column per date holds.")] = None,
) -> ReadOptions:
    columns = {field: header for field, _, header in (pair.partition(":") for pair in map or [])}
    if not all(columns.values()):
        raise InvalidInput("map needs a field and a header.", "Write it as map=sku:Artikel.", field="map")
    given = ReadOptions(
        columns=columns, ignore=ignore or [], date_order=date_order, decimal=decimal, sheet=sheet, values=values
    )

    def with_saved() -> ReadOptions:
        with request.app.state.engine.connect() as db:
            return mappings.beneath(db, mapping, given)

    return await run_in_threadpool(with_saved) if mapping is not None else given


async def sent_table(request: Request, options: Annotated[ReadOptions, Depends(read_options)]) -> Upload:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return Upload(await request.body(), options)
    async with request.form() as form:
        parts = [part for _, part in form.multi_items()]
        # An option in the form, such as dry_run, must not be passed over in silence.
        if len(parts) != 1 or not isinstance(parts[0], UploadFile):
            raise BadTable("The form must hold one file, and nothing else.", "Put any options in the query.")
        return Upload(await parts[0].read(), options)


async def only_known_parameters(request: Request) -> None:
    """A misspelt `dry_run` or `sku` would otherwise store or delete what the caller meant to spare."""
    parameters = get_flat_params(request.scope["route"].dependant) if request.query_params else []
    known = [parameter.alias for parameter in parameters if not isinstance(parameter.field_info, params.Header)]
    for name in request.query_params:
        if name not in known:
            raise InvalidInput(f"The parameter {name!r} is not known.", f"Use any of: {', '.join(known)}.", field=name)


async def _series(
    location: Annotated[str | None, Query(description="Only this location.")] = None,
    sku: Annotated[str | None, Query(description="Only this SKU.", examples=["48"])] = None,
) -> Selection:
    return Selection(location, sku)


ChosenSeries = Annotated[Selection, Depends(_series)]


async def _cells(
    chosen: ChosenSeries,
    since: Annotated[date | None, Query(description="Only from this date.")] = None,
    through: Annotated[date | None, Query(description="Only up to this date, included.")] = None,
) -> Selection:
    since, through = (min(max(day, EARLIEST), LATEST) for day in (since or EARLIEST, through or LATEST))
    return replace(chosen, since=since, through=through)


async def _meant(
    request: Request, all: Annotated[bool, Query(description="Needed to delete with no other parameter.")] = False
) -> None:
    if not all and not set(request.query_params) - {"all"}:
        raise InvalidInput("Nothing says what to delete.", "Name a location or a SKU, or send all=true.", field="all")


SentTable = Annotated[Upload, Depends(sent_table)]
"""Put it before `Db`, so that no connection is held while a large body arrives."""
ChosenCells = Annotated[Selection, Depends(_cells)]
DryRun = Annotated[bool, Query(description="Give the reply, and store nothing.")]
STRICT = [Depends(only_known_parameters)]
DELETING = [*STRICT, Depends(_meant)]
