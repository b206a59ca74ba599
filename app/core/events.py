"""Events and public holidays: their days, past and future, and the series that each applies to."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.calendar import Calendar

_SHORT = 7  # days in a row, up to which an event is too short to have a level of its own
_OWN_COLUMNS = ("name", "date", "end", "holiday")


@dataclass(frozen=True)
class Events:
    """E events on m days, for n series. A scope is a choice of series. An audience is those in the same scopes.

    names     sorted, and `holiday` (E,) true for a country's public holidays
    length    (E,) how many days in a row each usually lasts
    event     (m,) place in `names`, with the (m,) `day` since 1970 on which it falls in the (m,) `scope`
    reaches   (audiences, scopes)
    audience  (n,)
    """

    names: tuple[str, ...]
    holiday: Bools
    length: Floats
    event: Ints
    day: Ints
    scope: Ints
    reaches: Bools
    audience: Ints

    @property
    def short(self) -> Bools:
        return self.length <= _SHORT

    def held(self, which: Bools, calendar: Calendar, first: int, periods: int) -> Bools:
        """(n, periods) true where one of the (E,) events `which` falls."""
        period = calendar.number(self.day.astype("datetime64[D]")) - first
        days = which[self.event] & (period >= 0) & (period < periods)
        by_scope = np.zeros((self.reaches.shape[1], periods), np.float32)
        by_scope[self.scope[days], period[days]] = 1
        audiences, audience = np.unique(self.audience, return_inverse=True)
        return np.asarray((self.reaches[audiences] @ by_scope > 0)[audience])

    def take(self, rows: Rows) -> "Events":
        return replace(self, audience=self.audience[rows])

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, series: pl.DataFrame) -> "Events | None":
        """`rows` has `name` and `date`, and perhaps `end` (the last day) and `holiday`. None if there are no rows.

        Any other column narrows a row to the `series` that have its value in their column of that name. Null is all.
        """
        if rows.is_empty():
            return None
        narrowing = [name for name in rows.columns if name not in _OWN_COLUMNS and rows[name].is_not_null().any()]
        defaults = {"end": pl.col("date"), "holiday": pl.lit(False)}
        rows = rows.with_columns(
            *(pl.coalesce(pl.col(f"^{name}$"), value).alias(name) for name, value in defaults.items()),
            event=pl.col("name").rank("dense") - 1,
            scope=pl.struct(pl.lit(0), *narrowing).rank("dense") - 1,
        )
        named = rows.group_by("name").agg(pl.col("holiday").any()).sort("name")
        days = rows.select("event", "scope", day=pl.date_ranges("date", "end")).explode("day").drop_nulls()
        event, scope, day = days.cast(pl.Int64).unique().sort(pl.all()).to_numpy().T
        begins = np.flatnonzero(np.r_[True, (np.diff(day) != 1) | (np.diff(scope) != 0) | (np.diff(event) != 0), True])
        runs = pl.DataFrame({"event": event, "length": np.diff(begins).repeat(np.diff(begins))})
        length = runs.group_by("event").median().sort("event")["length"].to_numpy()
        reaches, audience = _audiences(rows.unique("scope").sort("scope"), series, narrowing)
        return cls(tuple(named["name"]), named["holiday"].to_numpy(), length, event, day, scope, reaches, audience)


def _audiences(scopes: pl.DataFrame, series: pl.DataFrame, narrowing: list[str]) -> tuple[Bools, Ints]:
    known = [name for name in narrowing if name in series.columns]
    kind = series.select(pl.struct(pl.repeat(0, pl.len()), *known).rank("dense") - 1).to_series().to_numpy()
    examples = series[np.unique(kind, return_index=True)[1]]
    reaches = np.ones((len(examples), len(scopes)), bool)
    for name in narrowing:
        matches = examples[name].to_numpy()[:, None] == scopes[name].to_numpy() if name in known else False
        reaches &= matches | scopes[name].is_null().to_numpy()
    distinct, audience = np.unique(reaches, axis=0, return_inverse=True)
    return distinct, audience[kind]
