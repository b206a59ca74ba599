"""From the lines of some orders to the frames of their plan.

LINES      each line's names, `unit_cost`, `prices`, totals in units, the `piece` that holds its periods, and whether
           it was `asked` for or only played as a part of its chain
SUPPLIERS  the `correlation` among each supplier's lines, and WHOLE that among all, with the `sums` of all
a piece    a row for each of its lines, in the order of LINES: the `mean` and `deviation` of its units by period
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Floats
from app.core.planning.forward import play, ranges
from app.core.planning.forward.demand import SharedError
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.forward.ranges import MEASURES, Sums
from app.services import compute, history
from app.services.jobs import Progress
from app.services.models import registry
from app.services.orders.current import Orders
from app.services.plans import opening
from app.services.terms import numbers
from app.store.series import KEYS

LINES, SUPPLIERS, WHOLE = "lines", "suppliers", "whole"
UNIT_MARGIN = (pl.coalesce("selling_price", pl.col("unit_cost") / (1 - pl.col("margin"))) - pl.col("unit_cost")).clip(0)
_SAMPLE = 2000  # series from which the error that all share is estimated


def parts(db: sa.Connection, orders: Orders, days: int, progress: Progress) -> Iterator[tuple[str, pl.DataFrame]]:
    """`db` is a snapshot. The latest run's model plays."""
    progress(0.02, "Forecasting the coming months")
    serving, past = registry.serving(db, orders.runs[max(orders.runs)].model), history.settled(db).before(orders.day)
    lines = opening.with_chains_whole(db, orders)
    forward = opening.forward_problem(db, orders, lines, days, serving, past)
    shared = SharedError.of(past.take(slice(None, None, len(past) // _SAMPLE + 1)).sales, past.calendar)
    asked, margin = np.arange(len(lines)) < len(orders.lines), numbers(lines.select(margin=UNIT_MARGIN), "margin")
    prices = ranges.prices(numbers(lines, "unit_cost"), margin, lines["source"].is_null().to_numpy()) * asked[:, None]
    method = play.Method.affordable(forward)
    pieces = play.pieces(forward, method.paths)
    given = ((forward.take(rows), prices[rows], seed) for seed, rows in enumerate(pieces))
    played = compute.runner()(partial(play.play, serving.model.order, shared, method), given)

    shape = (forward.supplier.max() + 1, len(MEASURES), len(forward.periods) + 1)
    sums, on_paths, listed = Sums(*np.zeros((3, *shape))), np.zeros((*shape, method.paths), np.float32), []
    for number, (rows, piece) in enumerate(zip(pieces, played, strict=True)):
        sums += Sums.of(piece.mean, piece.deviation, prices[rows], forward.supplier[rows], shape[0])
        on_paths[piece.suppliers] += piece.by_supplier
        units = {"mean": piece.mean, "deviation": piece.deviation}
        totals = {name: values[..., -1] for name, values in units.items()}
        listed.append(pl.DataFrame({"piece": np.full(len(rows), number), "prices": prices[rows]} | totals))
        progress(0.2 + 0.8 * (number + 1) / len(pieces), "Playing the orders forward")
        yield str(number), _flat(**units)

    named = lines.select(*KEYS, "supplier", "source", "unit_cost", step=forward.now.forecast.unit, asked=asked)
    yield LINES, named[np.concatenate(pieces)].hstack(pl.concat(listed))
    names = lines["supplier"].gather(np.unique(forward.supplier, return_index=True)[1])
    yield SUPPLIERS, _flat(correlation=sums.correlation(on_paths)).with_columns(names)
    yield WHOLE, _whole(forward, sums.whole(), on_paths.sum(axis=0, keepdims=True)).with_columns(model=serving.id)


def _whole(forward: ForwardProblem, sums: Sums, on_paths: Floats) -> pl.DataFrame:
    calendar = forward.calendar
    starts = calendar.start(calendar.number(forward.day) + np.arange(len(forward.periods)))
    heading = {"periods": [starts.tolist()], "period": [calendar.period], "paths": [on_paths.shape[-1]]}
    return _flat(correlation=sums.correlation(on_paths), **vars(sums)).hstack(pl.DataFrame(heading))


def _flat(**arrays: Floats) -> pl.DataFrame:
    return pl.DataFrame({name: values.reshape(len(values), -1) for name, values in arrays.items()})
