"""How well learned lead times hold on real goods receipts.

Run it from the checkout: `.venv/bin/python -m benchmarks.lead_times FOLDER`, where FOLDER holds receipts.csv.gz.
Each order is predicted on the first of its month, from the receipts and the open orders of that morning.
"""

import argparse
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from app.services.lead_times.evidence import Evidence

LEVELS = np.array([0.5, 0.9, 0.98])
DEFAULT_QUOTE = 14.0
UNFINISHED = timedelta(days=270)  # The file holds only what had arrived, so its last orders are only the quick ones.


def read(folder: Path) -> pl.DataFrame:
    rows = pl.read_csv(folder / "receipts.csv.gz", try_parse_dates=True).unique(maintain_order=True)
    days, unknown = (pl.col("received_date") - pl.col("order_date")).dt.total_days(), pl.lit(None, pl.Float64)
    rows = rows.with_columns(days=days, quote=unknown, quote_then=unknown, lead_time_days=DEFAULT_QUOTE)
    return rows.filter(pl.col("days") >= 0)


def predict(rows: pl.DataFrame, month: date) -> pl.DataFrame:
    """The month's orders from suppliers that have delivered before, with a list of quantiles by each method."""
    past = rows.filter(pl.col("received_date") < month)
    new = rows.filter(pl.col("order_date").dt.month_start() == month).join(past, on="supplier", how="semi")
    still_open = rows.filter(pl.col("order_date") < month, pl.col("received_date") >= month)
    on_order = still_open.with_columns(open_orders=pl.concat_list(pl.struct("order_date")))
    evidence = Evidence.of(past, pl.Series(dtype=pl.String), DEFAULT_QUOTE)
    learned = evidence.estimate(pl.concat([new, on_order], how="diagonal"), month).quantiles(LEVELS)[: len(new)]
    plain = past.group_by("supplier").agg(plain=pl.concat_list(pl.quantile("days", level) for level in LEVELS))
    return new.with_columns(learned=learned).join(plain, on="supplier")


def score(predicted: pl.DataFrame, method: str) -> str:
    """Each purchase order counts once. An order that takes exactly the quantile is half within it."""
    weight = predicted.select(1 / pl.len().over("supplier", "order_date")).to_series().to_numpy()
    error = predicted["days"].to_numpy()[:, None] - np.array(predicted[method].to_list()).reshape(-1, len(LEVELS))
    within = np.average((1 - np.sign(error)) / 2, axis=0, weights=weight)
    pinball = np.average(np.maximum(LEVELS * error, (LEVELS - 1) * error), axis=0, weights=weight)
    cells = [f"{weight.sum():.0f}", *(f"{each:.1%}" for each in within), *(f"{each:.1f}" for each in pinball)]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", type=date.fromisoformat, default="2013-01-01", help="where the later orders begin")
    parser.add_argument("--earlier", action="store_true", help="score the earlier orders, on which to choose a method")
    options = parser.parse_args()
    rows = read(options.folder)
    months = rows["order_date"].dt.month_start().unique().sort()
    later = (months >= options.split) & (months < rows["received_date"].sort()[-1] - UNFINISHED)
    months = months.filter(months < options.split if options.earlier else later)
    predicted = pl.concat(predict(rows, month) for month in months if month > rows["received_date"].min())
    headers = [f"{name} {level:.0%}" for name in ("Within", "Pinball loss at") for level in LEVELS]
    print(f"Orders of {months[0]:%B %Y} to {months[-1]:%B %Y}\n")
    print(f"| Method | Orders | {' | '.join(headers)} |\n{'|---' * (2 + len(headers))}|")
    print(f"| Restock | {score(predicted, 'learned')} |")
    print(f"| The quantiles of the supplier's past receipts | {score(predicted, 'plain')} |")


if __name__ == "__main__":
    main()
