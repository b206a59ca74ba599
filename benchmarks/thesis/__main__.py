"""Print the tables of docs/thesis.md as Markdown, and draw its chart."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import typer

from app.core.model import Recipe
from app.services.compute import runner
from benchmarks.thesis import questions
from benchmarks.thesis.replication import Table, Window, replicate
from benchmarks.thesis.vn2 import OFFICIAL, WEEKS, Vn2, read, weekly_cost


def main(folder: Path, chart: Path = Path("thesis.png")) -> None:
    """FOLDER holds the VN2 competition's files, as published."""
    vn2, run = read(folder), runner()
    tables, official = replicate(vn2, run)
    for title, table in tables.items():
        show(title, table)
    draw(vn2, official, chart)
    show("Stockout weeks", questions.stockouts(vn2, run))
    show("Other cost ratios and lead times", questions.other_terms(vn2))
    show("Forecaster and policy trained together", questions.together(vn2, run))


def show(title: str, table: Table) -> None:
    rows = [table[0], ["---"] * len(table[0]), *(row.values() for row in table)]
    print(f"## {title}\n", *(f"| {' | '.join(map(str, row))} |" for row in rows), "", sep="\n", flush=True)


def draw(vn2: Vn2, window: Window, path: Path) -> None:
    row = vn2.keys.select(pl.arg_where((pl.col("Store") == 61) & (pl.col("Product") == 48))).item()
    weeks = np.arange(OFFICIAL, OFFICIAL + WEEKS) + 1
    figure, (stock, cost) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
    stock.plot(weeks, vn2.panel.sales[row, OFFICIAL:], "k:", label="demand")
    for policy in ("base_stock", "neural"):
        played = window.played[Recipe("lightgbm", policy)]
        stock.plot(weeks, played.left[row], "o-", label=policy)
        cost.plot(weeks, weekly_cost(played)[row].cumsum(), "o-")
    stock.set(title="Stock at the week's end", xlabel="Week", ylabel="Units")
    cost.set(title="Cumulative cost", xlabel="Week")
    stock.legend()
    figure.suptitle("Store 61, product 48, LightGBM forecasts")
    figure.savefig(path, dpi=100)


typer.run(main)
