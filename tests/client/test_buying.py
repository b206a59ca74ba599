"""The buyer's week on the command line."""

import json

import polars as pl

from app.core.generated import generate

CHAIN = generate(12, 30)


def test_an_order_is_reviewed_changed_placed_downloaded_and_undone(restock, tmp_path):
    def lines(*arguments):
        return json.loads(restock("current", "lines", "--json", *arguments).stdout)["items"]

    stock = CHAIN.stock().select("location", "sku", on_hand=0, on_order=0)
    for name, table in {"sales": CHAIN.sales(), "items": CHAIN.items, "stock": stock}.items():
        table.write_csv(tmp_path / f"{name}.csv")
    restock("import", "sales", tmp_path / "sales.csv")
    restock("train", "--forecaster", "moving_average", "--policy", "newsvendor")
    restock("orders", tmp_path / "stock.csv", "--order-date", "2026-01-05")
    restock("import", "items", tmp_path / "items.csv")
    assert "Out of date, after a change to sales, items" in restock("current", "show").stdout
    assert "Out of date" not in restock("current", "rerun").stdout

    line = lines("--only", "to_order")[0]
    supplier, series = line["supplier"], ("--location", line["location"])
    seen = {each["supplier"]: each for each in json.loads(restock("current", "show", "--json").stdout)["suppliers"]}
    restock("current", "change", line["sku"], 0, *series, "--reason", "Not now")
    refused = restock("placed", "add", supplier, "--version", seen[supplier]["version"], code=1)
    assert f"set {line['sku']} at {line['location']} to 0: Not now" in refused.output
    restock("current", "undo", 1)
    assert "Free stock on arrival" in restock("current", "lines", "--search", line["sku"], *series).stdout

    restock("current", "download", tmp_path / "before.csv", "--supplier", supplier, "--only", "to_order")
    assert "RS-1" in restock("placed", "add", supplier, "--version", seen[supplier]["version"]).stdout
    restock("placed", "download", 1, tmp_path / "order.csv")
    before, order = pl.read_csv(tmp_path / "before.csv"), pl.read_csv(tmp_path / "order.csv")
    assert sorted(order.select("Item", "Quantity").rows()) == sorted(before.select("sku", "quantity").rows())
    assert lines("--supplier", supplier, "--only", "to_order") == []
    restock("placed", "undo", 1)
    assert "Nothing is placed" in restock("placed", "list").stdout
    assert len(lines("--supplier", supplier, "--only", "to_order")) == len(order)
