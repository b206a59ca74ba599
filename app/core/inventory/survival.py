"""Many distributions at once, each from a weighted sample in which some values are right-censored."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats, Ints

TICK = 1e-3  # values are held to this, which bounds the size of a sample
_SPAN = 2**32  # ticks between one group's keys and the next's
_LONGEST_TAIL = np.log(2)


def _keys(group: Ints, value: Floats) -> Ints:
    """Integers that sort by group and then by value."""
    return np.asarray(group.astype(np.int64) * _SPAN + _SPAN // 2 + np.rint(value / TICK).astype(np.int64))


@dataclass(frozen=True)
class Sample:
    """Weighted values, each of a group. A weight of 1 is one independent observation."""

    group: Ints
    value: Floats
    weight: Floats

    def tallied(self) -> "Sample":
        """In order of group and value, with equal values as one."""
        keys, which = np.unique(_keys(self.group, self.value), return_inverse=True)
        return Sample(keys // _SPAN, (keys % _SPAN - _SPAN // 2) * TICK, np.bincount(which, self.weight).astype(float))

    def take(self, groups: Ints) -> "Sample":
        """From a tallied sample: these groups, numbered in this order. One that is not there is empty."""
        first, end = np.searchsorted(self.group, [groups, groups + 1])
        sizes = end - first
        rows = np.arange(sizes.sum()) + (end - sizes.cumsum()).repeat(sizes)
        return Sample(np.arange(len(groups)).repeat(sizes), self.value[rows], self.weight[rows])

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(*(np.append(getattr(self, name), getattr(other, name)) for name in ("group", "value", "weight")))


class KaplanMeier:
    """The product-limit estimate for each group, as a prediction of its next value.

    The next value passes the largest of n with chance 1/(n+1). That chance is an exponential tail, whose scale is
    the mean deviation from the median, so a sample with no spread has no tail. Values are logarithms of durations, and
    the tail ends at twice the longest. Groups count from 0, and each needs an `observed` value.
    """

    def __init__(self, observed: Sample, censored: Sample) -> None:
        both = observed + censored
        keys = _keys(both.group, both.value)
        order = np.argsort(keys, kind="stable")
        self._keys, self._value, weight, group = keys[order], both.value[order], both.weight[order], both.group[order]
        size = np.bincount(group)
        self._last = size.cumsum() - 1
        first, count = self._last - size + 1, np.bincount(group, weight)

        def so_far(values: Floats | Bools) -> Floats:
            total = values.cumsum()
            return np.asarray(total - (total - values)[first][group])

        ended = order < len(observed.value)
        # A censored value past every observed one has nothing to hand its weight to, so it keeps it.
        ended |= so_far(ended) == np.bincount(group, ended)[group]
        at_risk = np.maximum(count[group] - so_far(weight), 0) + weight + 1
        survival = np.exp(so_far(np.log1p(-ended.astype(float) * weight / at_risk)))
        self._level = group + 1 - survival  # Ascends through all the groups, so one search serves them all.
        self._beyond = survival[self._last]
        mass = np.append(0, np.diff(self._level))
        mass[first] = 1 - survival[first]
        median = self._value[self._row(np.arange(len(size)), (1 - self._beyond) / 2)]
        self._scale = np.bincount(group, mass * np.abs(self._value - median[group])) / (1 - self._beyond)

    def _row(self, group: Ints, level: Floats) -> Ints:
        return np.asarray(np.minimum(np.searchsorted(self._level, group + level - 1e-9), self._last[group]))

    def quantile(self, group: Ints, level: Floats) -> Floats:
        """`group` and `level`, which is above 0 and below 1, are broadcast together."""
        return np.asarray(self._value[self._row(group, level)] + self.tail(group, level))

    def tail(self, group: Ints, level: Floats) -> Floats:
        """How far the quantile passes the largest value."""
        return np.asarray(self._scale[group] * np.log(self._beyond[group] / (1 - level))).clip(0, _LONGEST_TAIL)

    def quantile_above(self, group: Ints, floor: Floats, level: float) -> Floats:
        """The quantile of the values that are known to exceed `floor`."""
        passed = np.searchsorted(self._keys, _keys(group, floor), side="right") - 1
        below = np.where(passed < 0, 0, self._level[passed] - group).clip(0)
        afresh = floor + np.minimum(-self._scale[group] * np.log1p(-level), _LONGEST_TAIL)  # The tail has no memory.
        return np.where(passed == self._last[group], afresh, self.quantile(group, below + level * (1 - below)))
