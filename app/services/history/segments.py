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
from app.core.history.aggregation import Aggregator, Days, blank, is_given, on_every_period
from app.core.history.coverage import Survey
from app.store.blocks import PLANS, SALES, Blocks, Fingerprints
from app.store.cache import LatestRound
from app.store.scratch import Arrays, RowFile, as_records

Totals = Iterator[tuple[int, Arrays]]

_PERIODS = {"day": 64, "week": 26, "month": 12}


@dataclass(frozen=True)
class Segment:
    """The totals of some `periods` of the calendar. `file` has a record for each id below `ids`, then a blank one.

    given   the totals that have any value, each with the last period that has one. Only these are in the file.
    survey  the count of its rows of sales, at the `locations`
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


@dataclass(frozen=True)
class Loader:
    """`places` has, for each series id, its row among the `locations`, which are those of the `survey`."""

    db: sa.Connection
    calendar: Calendar
    locations: pl.Series
    places: Ints
    survey: Survey

    def sales(self) -> Segments:
        """Their rows are counted into the survey."""
        found = Fingerprints.of(self.db, SALES.table)
        work: dict[Hashable, Callable[[], Segment]] = {}
        for periods, key in self._runs(found):
            places, loose = self.survey.loose(periods)
            key = key, tuple(self.locations.gather(places)), loose.tobytes()
            work[key] = partial(self._make, SALES, Aggregator.sales, periods)
        parts = _SOLD.results(work)
        for part in parts:
            self.survey.add(part.survey, self._places_of(part.locations))
        return Segments(parts, found)

    def plans(self) -> Segments:
        found = Fingerprints.of(self.db, PLANS.table)
        work = {key: partial(self._make, PLANS, Aggregator.plans, periods) for periods, key in self._runs(found)}
        return Segments(_PLANNED.results(work), found)

    def _runs(self, found: Fingerprints) -> Iterator[tuple[range, Hashable]]:
        """The periods of each segment that has cells, and a name for those cells."""
        size, dates = _PERIODS[self.calendar.period], found.dates if len(self.locations) else found.dates[:0]
        for start in (np.unique(self.calendar.number(dates) // size) * size).tolist():
            cells = found.between(*self.calendar.start(np.array([start, start + size])))
            yield range(start, start + size), (self.calendar, start, cells)

    def _make(self, table: Blocks, add_up: Callable[[Aggregator, Days], Totals], periods: range) -> Segment:
        survey, ids = self.survey.over(periods), len(self.places)
        aggregator = Aggregator(self.calendar, survey, np.append(self.places, 0), np.append(np.arange(ids), -1))
        dates = self.calendar.first_day(periods.start), self.calendar.last_day(periods.stop - 1)
        totals = _ByPeriod(add_up(aggregator, table.scan(self.db, None, *dates)))
        file = RowFile(totals.by_series(aggregator.returns, len(periods)))
        given = {name: periods.start + last for name, last in totals.given.items()}
        return Segment(periods, file, ids, given, survey, self.locations)

    def _places_of(self, names: pl.Series) -> Ints:
        numbers = np.arange(len(self.locations))
        same = names.equals(self.locations)
        return numbers if same else names.replace_strict(self.locations, numbers, default=-1).to_numpy()


class _ByPeriod:
    """An out-of-core transpose: totals are written a period at a time, and read a chunk of series at a time."""

    def __init__(self, totals: Totals) -> None:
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
