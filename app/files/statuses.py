"""Columns that say whether a row counts: a status, a kind of document, a date of cancellation."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from app.files import evidence
from app.files.grid import Cells
from app.files.headers import MONEY, says, words
from app.files.inquiry import Inquiry
from app.files.spec import Table
from app.files.values import FALSE

MOST_STATUSES = 40
_STATUS = (
    r"status|\b(transaction|trans|txn|document|doc|movement|order|invoice|line|entry|voucher|billing) type\b|^mv ?t$"
)
_MARK = r"cancel|void|delet|refund|return|revers|storn"


@dataclass(frozen=True)
class Status:
    """One value of a column of statuses.

    name    its words, in lower case
    beside  the names of all in its column
    rows    which of the table's rows have it
    """

    name: str
    written: str
    header: str
    beside: frozenset[str]
    rows: pl.Series


def meanings(
    table: Table, telling: str, possible: Callable[[Status], dict[str, str]], inquiry: Inquiry
) -> Iterator[tuple[Status, str]]:
    """Each status with its meaning. One with several `possible` meanings, each with its explanation, is asked about.

    A `telling` value makes any column one of statuses, whatever its header.
    """
    given = {_plain(name): meaning for name, meaning in inquiry.options.status.items()}
    for cells in table.others:
        texts = _statuses(cells, telling)
        found = {_plain(text): text for text in texts.drop_nulls()}
        if len(found) > MOST_STATUSES:
            doubt = f"The column {cells.header!r} may say which rows count, and has {len(found):,} values."
            inquiry.ask("status", doubt, {f"ignore={cells.header}": "every row counts"})
            continue
        names = pl.Series([text and _plain(text) for text in texts], dtype=pl.String)
        for name, written in found.items():
            having = (names == name).fill_null(False)
            rows = cells.at_rows(table.rows["row"], cells.spread(having))
            status = Status(name, written, cells.header, frozenset(found), rows)
            if len(ways := {given[name]: ""} if name in given else possible(status)) == 1:
                yield status, next(iter(ways))
            elif rows.any():
                choices = {f"status={written}:{way}": meaning for way, meaning in ways.items()}
                choices[f"ignore={cells.header}"] = "this column does not matter"
                inquiry.ask(
                    "status",
                    f"{cells.header!r} is {written!r}. How do such rows count?",
                    choices,
                    cells.first(having)[0],
                )


def _plain(status: str) -> str:
    return " ".join(words(status)) or status


def is_mark(cells: Cells) -> bool:
    """Whether the header is the status, which a row has if it holds a yes or a date: `Cancelled at`."""
    if not says(cells.header, _MARK) or says(cells.header, f"{_STATUS}|{MONEY}|qty|quant|unit|able"):
        return False
    if evidence.holds(cells, "number"):  # Ones and zeros under `Returned` are as likely to be units.
        return bool(cells.texts.drop_nulls().str.contains(evidence.FLAG).all()) and not says(cells.header, "^re")
    return evidence.holds(cells, "flag") or evidence.mostly(cells, "(?i)^x$") or evidence.holds(cells, "date")


def _statuses(cells: Cells, telling: str) -> pl.Series:
    """The status that each distinct text gives, if any."""
    texts = cells.texts
    if is_mark(cells):
        return pl.select(pl.when(~texts.str.contains(FALSE)).then(pl.lit(cells.header))).to_series()
    if cells.field == "status" or (says(cells.header, _STATUS) and not says(cells.header, "marital|tax|customer")):
        return texts
    few = [_plain(text) for text in texts.drop_nulls()] if len(texts) <= MOST_STATUSES else []
    is_note = says(
        cells.header, r"name|title|description|memo|note|comment|tags?\b|reason|account|address|method|payment|categor"
    )
    return texts if not is_note and any(re.fullmatch(telling, name) for name in few) else texts.clear()
