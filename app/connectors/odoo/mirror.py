"""Local copies of Odoo's large tables, so that a sync pulls only what changed. Deleting them costs only time."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from app.connectors.odoo.api import Api, Domain, Record
from app.connectors.odoo.clock import FORMAT

OVERLAP = timedelta(minutes=5)
"""A record's `write_date` is when its transaction began, which may be a while before anyone can see it."""


@dataclass(frozen=True)
class Table:
    """`parents` are the links whose change can alter a record without touching its own `write_date`."""

    model: str
    domain: Domain
    fields: Mapping[str, Any]
    parents: tuple[str, ...] = ()

    def frame(self, records: Iterable[Record]) -> pl.DataFrame:
        rows = list(records)
        return pl.DataFrame(
            pl.Series(name, [None if row[name] is False and kind is not bool else row[name] for row in rows], kind)
            for name, kind in {"id": int, **self.fields}.items()
        )


@dataclass(frozen=True)
class Mirror:
    """`now` is by Odoo's clock, and from before anything was pulled."""

    api: Api
    folder: Path
    now: datetime

    def read(self, table: Table) -> pl.DataFrame:
        """The table as it is in Odoo, by id."""
        query = json.dumps([self.api.context, table.model, table.domain, list(table.fields)])
        file = self.folder / f"{table.model}-{hashlib.sha256(query.encode()).hexdigest()[:16]}.parquet"
        try:
            kept, since = pl.read_parquet(file, glob=False), pl.read_parquet_metadata(file)["since"]
        except (OSError, pl.exceptions.PolarsError):
            rows = self._pull(table, [])
        else:
            stamps = ["write_date", *(f"{parent}.write_date" for parent in table.parents)]
            changed = self._pull(table, [*"|" * len(table.parents), *([stamp, ">=", since] for stamp in stamps)])
            rows = self._with_same_ids(table, pl.concat([kept, changed]).unique("id", keep="last"))
        part = file.with_suffix(".part")
        rows.write_parquet(part, metadata={"since": (self.now - OVERLAP).strftime(FORMAT)})
        part.replace(file)
        return rows.sort("id")

    def _pull(self, table: Table, domain: Domain) -> pl.DataFrame:
        pages = self.api.pages(table.model, [*table.domain, *domain], table.fields)
        return pl.concat([table.frame([]), *map(table.frame, pages)])

    def _with_same_ids(self, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """A record that was deleted, or has left the domain, shows only in the count and the sum of the ids."""
        query = {"domain": table.domain, "groupby": [], "aggregates": ["__count", "id:sum"]}
        [total] = self.api.call(table.model, "formatted_read_group", **query)
        if (total["__count"], total["id:sum"]) == (len(rows), rows["id"].sum()):
            return rows
        ids = {record["id"] for record in self.api.read(table.model, table.domain, ["id"])}
        missed = self.api.read_ids(table.model, ids - set(rows["id"]), table.fields)
        return pl.concat([rows.filter(pl.col("id").is_in(ids)), table.frame(missed)])
