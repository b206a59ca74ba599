"""Stored cells added up by series and period, in temporary files that each hold a run of periods.

A segment is made again only when its own cells change, so one more day costs one segment and not the whole history.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Floats, Ints
from app.core.calendar import Calendar
from app.core.chunks import SERIES_PER_CHUNK, chunks
from app.core.history.aggregation import Aggregator, blank, is_given, on_every_period
from app.core.history.coverage import Survey
from app.store.blocks import PLANS, SALES, Fingerprints
from app.store.cache import LatestRound
from app.store.scratch import Arrays, RowFile, as_records

_PERIODS = {"day": 64, "week": 26, "month": 12}


@dataclass(frozen=True)
class Segment:
    """The totals of the `periods`, by the calendar's numbers. `file` has a record for each id below `ids`.

    given      the totals that have any value, each with the last period that has one. Only these are in the file.
    survey     the count of its rows of sales, at the `locations`
    """

    periods: range
    file: RowFile
    ids: int
    given: dict[str, int]
    survey: Survey
    locations: pl.Series


@dataclass(frozen=True)
class Segments:
    """All the cells of one table, and the `fingerprints` of its dates."""

    parts: list[Segment]
    fingerprints: Fingerprints

    def until(self, name: str) -> float:
        """The number of the period after the last in which that total has a value."""
        return max((part.given[name] + 1 for part in self.parts if name in part.given), default=-np.inf)

    def take(self, ids: Ints, periods: range, names: Collection[str]) -> Arrays:
        """(ids, periods) totals. An id of -1 has none."""
        totals = blank((len(ids), len(periods)), names)
        for part in self.parts:
            start, stop = max(part.periods.start, periods.start), min(part.periods.stop, periods.stop)
            if start < stop and (held := part.given.keys() & names):
                columns = slice(start - part.periods.start, stop - part.periods.start)
                for name, values in part.file.take(ids.clip(-1, part.ids), held, columns).items():
                    totals[name][:, start - periods.start : stop - periods.start] = values
        return totals

    def returns(self, ids: Ints) -> Floats:
        """(ids,) units, over all dates."""
        each = (part.file.take(ids.clip(-1, part.ids), ["returns"])["returns"] for part in self.parts)
        return sum(each, np.zeros(len(ids)))


_SOLD: LatestRound[Segment] = LatestRound()
_PLANNED: LatestRound[Segment] = LatestRound()


def load(
    db: sa.Connection, calendar: Calendar, locations: pl.Series, places: Ints, survey: Survey
) -> tuple[Segments, Segments]:
    """Sales and plans. `places` has each series id's row in `locations` and the `survey`, which is told the counts."""

    def make(periods: range, is_sales: bool) -> Segment:
        own = survey.over(periods)
        aggregator = Aggregator(calendar, own, np.append(places, 0), np.append(np.arange(len(places)), -1))
        dates = calendar.first_day(periods.start), calendar.last_day(periods.stop - 1)
        add_up, table = (aggregator.sales, SALES) if is_sales else (aggregator.plans, PLANS)
        totals = _ByPeriod(add_up(table.scan(db, None, *dates)))
        file = RowFile(totals.by_series(aggregator.returns, len(periods)))
        given = {name: periods.start + last for name, last in totals.given.items()}
        return Segment(periods, file, len(places), given, own, locations)

    def work(found: Fingerprints, is_sales: bool) -> dict[Hashable, Callable[[], Segment]]:
        size = _PERIODS[calendar.period]
        wanted: dict[Hashable, Callable[[], Segment]] = {}
        for start in (np.unique(calendar.number(found.dates) // size) * size).tolist():
            periods = range(start, start + size)
            at, loose = survey.loose(periods)
            cells = found.between(*calendar.start(np.array([start, start + size])))
            key = (calendar, start, cells, *((*locations.gather(at), loose.tobytes()) if is_sales else ()))
            wanted[key] = partial(make, periods, is_sales)
        return wanted

    if locations.is_empty():
        return (Segments([], Fingerprints(np.empty(0, "datetime64[D]"), np.empty(0, np.int64))),) * 2
    sold, planned = Fingerprints.of(db, SALES.table), Fingerprints.of(db, PLANS.table)
    parts = _SOLD.results(work(sold, True))
    for part in parts:
        same = part.locations.equals(locations)
        survey.add(part.survey, np.arange(len(locations)) if same else _places(part.locations, locations))
    return Segments(parts, sold), Segments(_PLANNED.results(work(planned, False)), planned)


def _places(names: pl.Series, locations: pl.Series) -> Ints:
    return names.replace_strict(locations, np.arange(len(locations)), default=-1).to_numpy()


class _ByPeriod:
    """An out-of-core transpose: totals are written a period at a time, and read a chunk of series at a time."""

    def __init__(self, totals: Iterator[tuple[int, Arrays]]) -> None:
        self.given: dict[str, int] = {}
        self._periods: list[int] = []
        self._file = RowFile(self._tiles(period, arrays) for period, arrays in totals)

    def _tiles(self, period: int, arrays: Arrays) -> np.ndarray:
        self._periods.append(period)
        self.given |= {name: period for name, values in arrays.items() if is_given(name, values).any()}
        count = len(arrays["price"])
        shape = len(chunks(count)), min(count, SERIES_PER_CHUNK)
        return as_records({name: np.resize(values, shape) for name, values in arrays.items()})

    def by_series(self, returns: Floats, width: int) -> Iterator[np.ndarray]:
        """Batches of records, each with its series' `returns`."""
        parts = chunks(len(returns))
        for number, rows in enumerate(parts):
            tiles = self._file.take(slice(number, None, len(parts)), self.given) if self.given else {}
            arrays = on_every_period(np.array(self._periods, int), tiles, width, len(returns[rows]))
            yield as_records(arrays | {"returns": returns[rows]})
