"""A data set's demand, and how it is read from a folder. docs/data-sets.md gives the layouts."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
KEYS = ["location", "sku"]
_VN2_SALES = "Week 8 - 2024-06-03 - Sales.csv"


@dataclass(frozen=True)
class History:
    """n series over T periods.

    items     a row for each series, as POST /items takes it
    demand    (n, T)
    in_stock  (n, T) false where the data set does not show the demand
    plans     (n, T) each: what is known ahead of time, `price` and `promo`
    """

    items: pd.DataFrame
    dates: pd.DatetimeIndex
    demand: Array
    in_stock: Array
    plans: dict[str, Array] = field(default_factory=dict)

    @property
    def keys(self) -> list[tuple[str, str]]:
        return list(self.items[KEYS].itertuples(index=False, name=None))

    @property
    def observed(self) -> pd.DataFrame:
        """(n, T) demand, and NaN where it does not show."""
        return pd.DataFrame(np.where(self.in_stock, self.demand, np.nan))

    def rows(self, start: int, stop: int, **columns: Array) -> pd.DataFrame:
        """A row for each series and each of those periods, with these columns and the plans."""
        keys = self.items[KEYS].loc[self.items.index.repeat(stop - start)]
        days = np.tile(self.dates[start:stop].strftime("%Y-%m-%d"), len(self.items))
        columns |= {name: values[:, start:stop] for name, values in self.plans.items()}
        return keys.assign(date=days, **{name: values.ravel() for name, values in columns.items()})

    def take(self, rows: Array) -> Self:
        items, plans = self.items[rows].reset_index(drop=True), {name: v[rows] for name, v in self.plans.items()}
        return replace(self, items=items, demand=self.demand[rows], in_stock=self.in_stock[rows], plans=plans)

    def with_terms(self, **terms: Any) -> Self:
        """Item fields, except those that the data set has already."""
        return replace(self, items=self.items.assign(**{k: v for k, v in terms.items() if k not in self.items}))


def read(folder: Path) -> History:
    """VN2's files, or sales.csv.gz, with the columns of items.csv if there is one."""
    history = read_vn2(folder)[0] if (folder / _VN2_SALES).exists() else read_sales(folder)
    if not (folder / "items.csv").exists():
        return history
    items = pd.read_csv(folder / "items.csv", dtype=dict.fromkeys(KEYS, str))
    return replace(history, items=history.items.merge(items, "left", KEYS))


def read_events(folder: Path) -> pd.DataFrame | None:
    return pd.read_csv(folder / "events.csv", dtype=str) if (folder / "events.csv").exists() else None


def read_vn2(folder: Path) -> tuple[History, Array]:
    """With the competition's (3, n) opening stock: on hand, due in the first week, and due in the second."""

    def table(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / name, index_col=[0, 1])

    sales = table(_VN2_SALES)
    items = table("Week 0 - Master.csv").loc[sales.index].rename_axis(KEYS).reset_index().astype(str)
    in_stock = table("Week 0 - In Stock.csv").loc[sales.index].to_numpy(bool)
    state = table("Week 0 - 2024-04-08 - Initial State.csv").loc[sales.index]
    stock = state[["End Inventory", "In Transit W+1", "In Transit W+2"]].to_numpy(float).T
    return History(items, pd.to_datetime(sales.columns), sales.to_numpy(float), in_stock), stock


def read_sales(folder: Path) -> History:
    """An absent row is unknown demand, and is played as none."""
    rows = pd.read_csv(folder / "sales.csv.gz", dtype=dict.fromkeys(KEYS, str)).set_index([*KEYS, "date"])
    sales = rows["quantity"].unstack()
    plans = {name: rows[name].unstack().ffill(axis=1).to_numpy() for name in ("price", "promo") if name in rows}
    items, demand = sales.index.to_frame(index=False), sales.fillna(0).clip(lower=0).to_numpy(float)
    return History(items, pd.to_datetime(sales.columns), demand, sales.notna().to_numpy(), plans)
