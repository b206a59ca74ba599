"""A row that was typed into a page is an upload of one row, and so is checked, listed and undone as any other."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import orjson
import sqlalchemy as sa

from app.errors import InvalidInput, Problem
from app.files.options import ReadOptions
from app.files.spec import Upload
from app.services.ingest.upload_reports import UploadReport


def store_row(
    db: sa.Connection, upload: Callable[..., UploadReport], row: Mapping[str, Any], name: str, by: str, **options: Any
) -> UploadReport:
    """`name` is what the list of uploads calls it. A refusal names no row, since there is only one."""
    given = {field: value for field, value in row.items() if value is not None}
    table = Upload(orjson.dumps({"rows": [given]}), ReadOptions(rounded="keep"), sender=by, name=name, is_export=False)
    try:
        return upload(db, table, **options)
    except Problem as problem:
        if problem.row is None:
            raise
        detail = re.sub(r"^Row \d+: (it\b)?", lambda found: "It" * bool(found[1]), problem.detail)
        raise InvalidInput(detail, problem.remedy, field=problem.field) from problem
