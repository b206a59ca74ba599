"""Who supplies whom. `source` is (n,): the line that supplies each line, or -1 for one that buys. It has no loops.

A family is a line that buys, with every line that its stock goes on to.
"""

from dataclasses import replace

import numpy as np

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.inventory.state import Terms


def supplies(source: Ints) -> Bools:
    """(n,) the lines that are the source of another."""
    return np.asarray(np.bincount(source + 1, minlength=len(source) + 1)[1:] > 0)


def in_chain(source: Ints) -> Bools:
    return np.asarray((source >= 0) | supplies(source))


def from_above(source: Ints, values: Floats) -> Floats:
    """(n,) the sum of the (n,) values of all lines through which stock comes to each."""
    total, above = np.zeros(len(source)), source
    for _ in range(len(source) + 1):
        if not (fed := above >= 0).any():
            return total
        total, above = total + np.where(fed, values[above], 0), np.where(fed, source[above], -1)
    raise ValueError("the sources form a loop")


def depth(source: Ints) -> Ints:
    """(n,) how many transfers lie between the purchase and each line."""
    return from_above(source, np.ones(len(source))).astype(np.int64)


def family(source: Ints) -> Ints:
    """(n,) the line that buys for each."""
    buyer = np.where(source < 0, np.arange(len(source), dtype=float), 0)
    return (buyer + from_above(source, buyer)).astype(np.int64)


def with_below(source: Ints, values: Floats) -> Floats:
    """(n, ...) each line's values plus those of all lines that its stock goes on to: the echelon's."""
    total, levels = values.astype(float), depth(source)
    for level in range(levels.max(initial=0), 0, -1):
        np.add.at(total, source[levels == level], total[levels == level])
    return total


def take(source: Ints | None, rows: Rows) -> Ints | None:
    """Among these rows alone. A line whose source is left out has ample supply, as one that buys."""
    if source is None:
        return None
    place = np.full(len(source) + 1, -1)
    place[:-1][rows] = np.arange(len(source[rows]))
    return place[source[rows]]


def whole_families(source: Ints | None, rows: Ints) -> Ints:
    """The rows and all their relatives, in order."""
    if source is None:
        return rows
    families = family(source)
    return np.flatnonzero(np.isin(families, families[rows]))


def echelon_terms(terms: Terms, source: Ints | None) -> Terms:
    """With lead times that count from the purchase, at their longest. They tell how far a forecast must reach."""
    if source is None:
        return terms
    # A delivery waits for the next transfer, which is at most one of the receiving line's cycles away.
    above = from_above(source, terms.lead + terms.delays[:, -1] + terms.cycle)
    return replace(terms, lead=terms.lead + above + depth(source) * terms.cycle)
