"""Events as the terms of a regression: on their days, on the days before and after, and in place of the weekday."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from dateutil.easter import easter

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar, weekday
from app.core.events import Events
from app.core.forecasting.features.reference import GroupSales

HOLIDAYS, NAME, DATE = range(3)
"""Whose term it is: all public holidays', one event's, or one date's of a name that stands for many in a year."""

# The first and last day of each window, from an event's first day if before it and from its last if after.
_ON, _EVE, _MORROW = (0, 0), (-1, -1), (1, 1)
_WINDOWS_BY_DAY = (_ON, _EVE, _MORROW, (-3, -2), (2, 3), (-7, -4))
_WINDOWS = (_ON, (-7, -1), (1, 7))
_AT_WEEKENDS = len(_WINDOWS_BY_DAY)  # a long event, such as school holidays, may do otherwise then
_REACH = 7
_DATES_A_YEAR = range(3, 26)


class Term(NamedTuple):
    """Terms sort from the general to the particular. One that `replaces` takes away a share of the weekday's effect."""

    whose: int
    window: int
    replaces: bool
    event: int = -1
    date: int = 0
    holiday: bool = False


@dataclass(frozen=True)
class Exposure:
    """P terms with S slots, each of which is a period in which its term applies to some of A audiences.

    starts  (P + 1,) where each term's slots begin
    period  (S,) the slot's column, `event` (S,) its event, and `short` (S,) whether that is a short one
    share   (A, S) how much of the term's whole effect falls in the period
    """

    terms: list[Term]
    starts: Ints
    period: Ints
    event: Ints
    short: Bools
    share: Floats
    columns: int

    @cached_property
    def term(self) -> Ints:
        """(S,) each slot's place in `terms`."""
        return np.arange(len(self.terms)).repeat(np.diff(self.starts))

    def of_terms(self, field: str) -> Ints:
        return np.array([getattr(term, field) for term in self.terms], np.int64)

    @cached_property
    def window(self) -> Ints:
        """(S,) 0 on the event, then 1 just before it and 2 just after."""
        return self.of_terms("window")[self.term]

    def of_groups(self, sales: GroupSales, level: int) -> "Exposure":
        """With each group of that level as an audience, which has the mean share of its series."""
        return replace(self, share=sales.mean(level, sales.audience, self.share))

    @cached_property
    def touched(self) -> Floats:
        """(A, 4, columns) the largest share on a short event, just before one, just after one, and in a long one."""
        kind = np.where(self.short, np.where(self.window < 3, self.window, -1), np.where(self.window == 0, 3, -1))
        most, slots = np.zeros((4, self.columns, len(self.share)), np.float32), kind >= 0
        np.maximum.at(most, (kind[slots], self.period[slots]), self.share[:, slots].T)
        return most.transpose(2, 0, 1)

    @cached_property
    def ordinariness(self) -> Floats:
        """(A, columns) how far each period may be trusted to show the level: less on and next to a short event."""
        return np.ascontiguousarray(1 - 0.6 * self.touched[:, :3].max(axis=1) - 0.35 * self.touched[:, 0])


def exposure_of(events: Events, calendar: Calendar, first: int, periods: int, columns: int) -> Exposure | None:
    """For `columns` periods from `first`. Terms with no slot in the first `periods` are left out."""
    edges = calendar.start(first + np.arange(columns + 1)).astype(np.int64)
    days, found = np.arange(edges[0] - _REACH, edges[-1] + _REACH), []
    for event in range(len(events.names)):
        own = events.event == event
        near = own & (events.day >= days[0]) & (events.day <= days[-1])
        if not near.any():
            continue
        scopes, scope = np.unique(events.scope[near], return_inverse=True)
        reaches, audience = np.unique(events.reaches[:, scopes], axis=0, return_inverse=True)
        held = np.zeros((len(scopes), len(days)), np.float32)
        held[scope, events.day[near] - days[0]] = 1
        short, holiday = bool(events.short[event]), bool(events.holiday[event])
        dates = _dates(np.unique(events.day[own]), days) if short and calendar.period == "day" else None
        for term, applies, whole in _terms(events, event, reaches @ held > 0, days, dates, calendar):
            counted = np.add.reduceat(applies[:, _REACH:-_REACH], edges[:-1] - edges[0], axis=1, dtype=np.float32)
            slots = np.flatnonzero(counted.any(axis=0))
            share = (counted[:, slots] / np.minimum(whole, np.diff(edges)[slots])).clip(0, 1)[audience]
            shared = [term._replace(whose=HOLIDAYS, event=-1)] * (holiday and term.whose == NAME)
            found += [(each._replace(holiday=holiday), slots, event, short, share) for each in (term, *shared)]
    learnable = {term for term, slots, *_ in found if (slots < periods).any()}
    if not (found := sorted((each for each in found if each[0] in learnable), key=lambda each: each[0])):
        return None
    _, columns_of, event_of, are_short, shares = zip(*found, strict=True)
    counts = [len(slots) for slots in columns_of]
    sizes = {term: sum(len(each[1]) for each in same) for term, same in groupby(found, lambda each: each[0])}
    slotted = np.concatenate(columns_of), np.repeat(event_of, counts), np.repeat(are_short, counts)
    return Exposure(
        list(sizes), np.cumsum([0, *sizes.values()]), *slotted, np.hstack(shares, dtype=np.float32), columns
    )


def _terms(
    events: Events, event: int, on: Bools, days: Ints, dates: Ints | None, calendar: Calendar
) -> Iterator[tuple[Term, Bools, float]]:
    """Each term with the (A, days) on which it applies, and how many days carry its whole effect."""
    by_day, length = calendar.period == "day", events.length[event]
    for number, window in enumerate(_WINDOWS_BY_DAY if by_day else _WINDOWS):
        applies = _window(on, on, window)
        yield Term(NAME, number, False, event), applies, length if window == _ON else window[1] - window[0] + 1
        if by_day and events.short[event] and window in (_ON, _EVE):
            yield Term(NAME, number, True, event), applies, 1
        if by_day and not events.short[event] and window == _ON:
            yield Term(NAME, _AT_WEEKENDS, False, event), applies & (weekday(days.astype("datetime64[D]")) > 4), 1
        if dates is not None and window in (_ON, _EVE, _MORROW):
            for key in np.unique(dates[dates > 0]).tolist():
                yield Term(DATE, number, False, event, key), _window(on & (dates == key), on, window), 1


def _window(some: Bools, on: Bools, window: tuple[int, int]) -> Bools:
    """The days at these distances from `some` of the days `on`, and from no nearer one of them."""
    if window == _ON:
        return some
    step, (nearest, furthest) = np.sign(window[0]), sorted(map(abs, window))
    within = np.any([np.roll(some, step * days, axis=1) for days in range(nearest, furthest + 1)], axis=0)
    return np.asarray(within & ~np.any([np.roll(on, step * days, axis=1) for days in range(nearest)], axis=0))


def _dates(held: Ints, days: Ints) -> Ints | None:
    """For a name such as "holiday": a key for each of `days`, the same for the days that are one feast in other years.

    A feast keeps its date, its distance from Easter, or its weekday and place in the month. 0 is none.
    """
    dates = held.astype("datetime64[D]")
    years, months = dates.astype("datetime64[Y]").astype(np.int64) + 1970, dates.astype("datetime64[M]")
    if np.unique(years[np.diff(held, prepend=held[0] - 2) > 1], return_counts=True)[1].max() not in _DATES_A_YEAR:
        return None
    month, into = months.astype(np.int64) % 12, (dates - months).astype(np.int64)
    sundays = np.array([(easter(year) - date(1970, 1, 1)).days for year in years.tolist()])
    keys = np.stack([1 + 31 * month + into, 1000 + held - sundays, 2000 + 35 * month + into // 7 * 7 + weekday(dates)])
    recurs = np.bincount(keys.ravel())[keys]
    found, inside = np.zeros(len(days), np.int64), (held >= days[0]) & (held <= days[-1])
    best = keys[recurs.argmax(axis=0), np.arange(len(held))] * (recurs.max(axis=0) > 1)
    found[held[inside] - days[0]] = best[inside]
    return found
