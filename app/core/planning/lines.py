"""Lines that do not depend on each other, decided a piece at a time, so that memory is bounded and cores are used."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Ints
from app.core.chunks import Runner, chunks
from app.core.inventory.projection import by_totals
from app.core.planning import explanation
from app.core.planning.constraints import Decision
from app.core.planning.problem import PlanningProblem

_STEPS_PER_PIECE = 2048  # lines times the periods in their cycle, which is what a projection's memory grows with

Columns = dict[str, NDArray[Any]]
Work = Callable[..., tuple[Columns, ...]]


def described(decision: Decision, explained: bool) -> tuple[Columns, Columns]:
    """The `quantity`, and if it is to be `explained`, its `constraint` and working beside it, and the flags."""
    if not explained:
        return {"quantity": decision.quantity}, {}
    constraint, working, flags = explanation.explain(decision)
    settled = {"quantity": decision.quantity, "constraint": constraint, "cover_periods": decision.problem.terms.cycle}
    return settled | working, flags


def in_pieces(work: Work, run: Runner, problem: PlanningProblem, *by_line: NDArray[Any]) -> list[Columns]:
    """The columns of `work(problem, *by_line)`, which sees some of the lines at a time."""
    parted = pieces(problem)
    done = run(partial(_apply, work), ((problem.take(rows), *(each[rows] for each in by_line)) for rows in parted))
    return [join(parts, parted) for parts in zip(*done, strict=True)]


def _apply(work: Work, piece: tuple[Any, ...]) -> tuple[Columns, ...]:
    return work(*piece)


def pieces(problem: PlanningProblem) -> list[Ints]:
    """Like lines go together, so that one long lead time or cycle, or one way of projecting, does not slow the rest."""
    terms = problem.terms
    kinds = np.ceil(terms.cycle).clip(1).astype(np.int64) * 2 + by_totals(problem.forecast, terms)
    parted: list[Ints] = []
    for kind in np.unique(kinds).tolist():
        rows = np.flatnonzero(kinds == kind)
        rows = rows[terms.lead[rows].argsort(kind="stable")]
        parted += [rows[part] for part in chunks(len(rows), max(_STEPS_PER_PIECE // (kind // 2), 1))]
    return parted


def join(parts: tuple[Columns, ...], parted: list[Ints]) -> Columns:
    """The pieces' columns, back in the order of the lines. A flag that a piece leaves out is not raised there."""
    back, names = np.concatenate(parted).argsort(), {name: None for part in parts for name in part}
    unraised = [np.zeros(len(rows), bool) for rows in parted]
    return {
        name: np.concatenate([part.get(name, none) for part, none in zip(parts, unraised, strict=True)])[back]
        for name in names
    }
