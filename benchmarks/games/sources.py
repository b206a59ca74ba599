"""Bring a public data set from its publisher's file into the layout that the games read. See docs/data-sets.md."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.games.history import KEYS

Tables = dict[str, pd.DataFrame]  # by file name
SALES = "sales.csv.gz"
_JUICES = [  # in the order of their numbers, with the ounces in a pack
    *("Tropicana_Premium_64", "Tropicana_Premium_96", "Floridas_Natural_64", "Tropicana_64", "Minute_Maid_64"),
    *("Minute_Maid_96", "Citrus_Hill_64", "Tree_Fresh_64", "Florida_Gold_64", "Dominicks_64", "Dominicks_128"),
]


def orange_juice(source: Path) -> Tables:
    """orangeJuice.rda. Ounces become packs, and Dominick's week 1 began on 14 September 1989."""
    rows = _r_object(source, "orangeJuice")["yx"].reset_index(drop=True)
    brand = rows["brand"].to_numpy(int) - 1
    ounces = np.array([int(name.rpartition("_")[2]) for name in _JUICES])[brand]
    prices = rows[[f"price{number + 1}" for number in range(len(_JUICES))]].to_numpy()
    sales = {
        "location": rows["store"],
        "sku": np.array(_JUICES)[brand],
        "date": pd.Timestamp("1989-09-14") + pd.to_timedelta(7 * (rows["week"].to_numpy(int) - 1), "D"),
        "quantity": (np.exp(rows["logmove"]) / ounces).round().astype(int),
        "price": (prices[np.arange(len(rows)), brand] * ounces).round(2),
        "promo": ((rows["deal"] > 0) | (rows["feat"] > 0)).astype(int),
    }
    return {SALES: pd.DataFrame(sales)}


def carparts(source: Path) -> Tables:
    """carparts.rda."""
    return {SALES: _long(_monthly_parts(source))}


def carparts_weekly(source: Path) -> Tables:
    """carparts.rda. Every other complete part, with each month's total in a random week that starts in the month."""
    months = _monthly_parts(source).dropna(axis=1).sort_index(axis=1).iloc[:, ::2]
    mondays = pd.date_range(months.index[0], months.index[-1] + pd.offsets.MonthEnd(), freq="W-MON")
    first = mondays.searchsorted(months.index)[:, None]
    weeks = np.random.default_rng(0).integers(first, np.append(first[1:], len(mondays))[:, None], months.shape)
    sales = np.zeros((len(mondays), months.shape[1]))
    np.put_along_axis(sales, weeks, months.to_numpy(), axis=0)
    return {SALES: _long(pd.DataFrame(sales, mondays, months.columns))}


def online_retail(source: Path) -> Tables:
    """The invoice lines, as XLSX or CSV. Net sales in the 52 whole weeks, of the products sold in the first 26."""
    read = pd.read_excel if source.suffix == ".xlsx" else pd.read_csv
    lines = read(source, dtype={"StockCode": str}, parse_dates=["InvoiceDate"])
    lines = lines[lines["StockCode"].str.match(r"\d{5}") & (lines["UnitPrice"] > 0)]  # not fees or adjustments
    lines = lines.assign(sku=lines["StockCode"].str.upper(), week=lines["InvoiceDate"].dt.to_period("W").dt.start_time)
    weeks = lines.pivot_table("Quantity", "week", "sku", "sum")
    weeks = weeks.reindex(pd.date_range("2010-12-06", periods=52, freq="7D")).fillna(0).clip(lower=0)
    weeks = weeks.loc[:, weeks[:26].sum() > 0]
    prices = lines[lines["Quantity"] > 0].groupby("sku")["UnitPrice"].median().reindex(weeks.columns).round(2)
    items = pd.DataFrame({"location": "UK", "sku": weeks.columns, "selling_price": prices.to_numpy()})
    return {SALES: _long(weeks, "UK"), "items.csv": items}


def bakery(source: Path) -> Tables:
    """bakery_data.csv, with bakery_target.csv beside it. The series that sold on four days in five, but one."""
    rows = pd.read_csv(source).rename(columns={"store": "location", "product": "sku", "promotion_currentweek": "promo"})
    rows["quantity"] = pd.read_csv(source.with_name("bakery_target.csv"))["demand"].round().astype(int)
    steady = rows.assign(sold=rows["quantity"] > 0).groupby(KEYS)["sold"].transform("mean") > 0.8
    rows = rows[steady & ((rows["location"] != 19) | (rows["sku"] != 101))]
    flags = {"public holiday": "is_holiday", "school holiday": "is_schoolholiday"}
    events = pd.concat(rows[rows[flag] > 0].assign(name=name) for name, flag in flags.items())
    events = events[["name", "location", "date"]].drop_duplicates()
    return {SALES: rows[[*KEYS, "date", "quantity", "promo"]], "events.csv": events}


def fresh(source: Path) -> Tables:
    """The training part, as Parquet. Every 30th store, with the publisher's scaled sales times ten."""
    names = {"store_id": "location", "product_id": "sku", "dt": "date", "discount": "price", "activity_flag": "promo"}
    names |= {"first_category_id": "department", "second_category_id": "category"}
    rows = pd.read_parquet(source, columns=[*names, "sale_amount", "holiday_flag"]).rename(columns=names)
    rows = rows[rows["location"] % 30 == 0].assign(quantity=lambda kept: (10 * kept["sale_amount"]).round().astype(int))
    days_off = pd.to_datetime(rows.loc[rows["holiday_flag"] > 0, "date"]).drop_duplicates().sort_values()
    return {
        SALES: rows[[*KEYS, "date", "quantity", "price", "promo"]].round({"price": 3}),
        "items.csv": rows[[*KEYS, "department", "category"]].drop_duplicates(KEYS),
        "events.csv": pd.DataFrame({"name": "public holiday", "date": days_off[days_off.dt.weekday < 5]}),
    }


def _monthly_parts(source: Path) -> pd.DataFrame:
    """A column for each part."""
    table = _r_object(source, "carparts")
    return pd.DataFrame(table.values, pd.date_range("1998-01-01", periods=len(table), freq="MS"), table["dim_1"].values)


def _long(wide: pd.DataFrame, location: str = "ALL") -> pd.DataFrame:
    rows = wide.rename_axis(index="date", columns="sku").unstack().dropna().astype(int).rename("quantity").reset_index()
    return rows.assign(location=location)[[*KEYS, "date", "quantity"]]


def _r_object(source: Path, name: str) -> Any:
    import rdata  # Only these data sets need it.

    return rdata.read_rda(source, constructor_dict={"data.frame": rdata.conversion.dataframe_constructor})[name]


def main() -> None:
    makers = {make.__name__: make for make in (orange_juice, carparts, carparts_weekly, online_retail, bakery, fresh)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=makers)
    parser.add_argument("source", type=Path, help="the publisher's file")
    parser.add_argument("folder", type=Path, help="where to write the data set")
    options = parser.parse_args()
    tables = makers[options.name](options.source)
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(options.folder / name, index=False)
        print(f"{options.folder / name}: {len(table):,} rows")


if __name__ == "__main__":
    main()
