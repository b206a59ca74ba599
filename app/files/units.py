"""Quantities in several units of measure, brought to the one that stock is counted in."""

import polars as pl

from app.files import evidence
from app.files.headers import says
from app.files.inquiry import NUMBER, Inquiry
from app.files.spec import Table

_SINGLE = r"^(ea|each|pcs?|pce|pieces?|nos|units?|un|st|stk|stück|items?)\.?$"
_PACK = r"dozen|^(dz|doz|cs|ctn|bx|pk|pal)$|case|box|[ck]arton|pack|pallet|crate|gross"
_PACK_SIZE = r"^(pack|case) (size|qty|quantity)$|(units|qty) per"
_BASE = r"\b(stock|base)\b|^bun$"


def in_base_units(table: Table, rows: pl.DataFrame, fields: list[str], inquiry: Inquiry) -> pl.DataFrame:
    """`fields` are multiplied by the file's conversion factors, or else by those that the user gives for its units."""
    headers, factor = table.reading.columns, None
    if not {"unit", "conversion_factor"} & set(rows.columns):
        rows = _with_unnamed_units(table, rows, inquiry)
    if "conversion_factor" in rows and not says(headers.get(fields[0], ""), _BASE):
        factor = pl.col("conversion_factor").replace(0, None).fill_null(1)
    elif "unit" in rows:
        rows = _with_factors(rows, says(headers["unit"], _BASE), inquiry)
        factor = pl.col("conversion_factor")
    if factor is not None and (count := rows.select((factor != 1).sum()).item()):
        rows = rows.with_columns(pl.col(fields) * factor, pl.selectors.by_name("price", require_all=False) / factor)
        inquiry.notes.append(f"Rows whose quantities were converted from their unit of measure: {count:,}.")
    return rows.drop("unit", "conversion_factor", strict=False)


def _with_unnamed_units(table: Table, rows: pl.DataFrame, inquiry: Inquiry) -> pl.DataFrame:
    """Whatever its header, a column is of units if one SKU has both singles and packs in it."""
    for cells in table.others:
        texts = cells.texts.str.to_lowercase()
        is_size = "quantity" in rows and says(cells.header, _PACK_SIZE) and evidence.has_figures(cells)
        if not is_size and not (texts.str.contains(_PACK).any() and evidence.mostly(cells, f"(?i){_SINGLE}|{_PACK}")):
            continue
        units = cells.at_rows(rows["row"], cells.spread(cells.texts))
        if not rows.select(pl.lit(units).n_unique().over("sku").max() > 1).item():
            continue
        if not is_size:
            table.reading.columns["unit"] = cells.header
            table.reading.ignored.remove(cells.header)
            return rows.with_columns(unit=units)
        choices = {
            f"map=conversion_factor:{cells.header}": "quantities are packs",
            f"ignore={cells.header}": "they are units",
        }
        inquiry.ask("conversion_factor", f"A SKU comes with more than one {cells.header!r}.", choices)
    return rows


def _with_factors(rows: pl.DataFrame, is_base: bool, inquiry: Inquiry) -> pl.DataFrame:
    """A unit needs a factor if it is a pack, or if its SKU comes in another unit too."""
    given = {name.casefold(): factor for name, factor in inquiry.options.unit.items()}
    sku, unit = pl.col("sku").cast(pl.String), pl.col("unit").cast(pl.String).str.to_lowercase()
    plain = unit.str.replace(_SINGLE, "each")
    keys = (pl.concat_str(sku.str.to_lowercase(), unit, separator="/"), unit)
    factor = pl.coalesce(key.replace_strict(given, default=None, return_dtype=pl.Float64) for key in keys)
    pairs = rows.group_by("sku", "unit").agg(pl.min("row")).drop_nulls("unit").with_columns(conversion_factor=factor)
    needs_one = (plain.n_unique().over("sku") > 1) | (unit.str.contains(_PACK) & pl.lit(not is_base))
    unknown = pairs.filter(needs_one & (plain != "each") & pl.col("conversion_factor").is_null()).sort("row")
    for (name,), group in unknown.group_by("unit", maintain_order=True):
        first = group.row(0, named=True)
        doubt = f"{first['sku']!r} is counted in {name!r}. How many of the units that you stock are in one?"
        choices = {
            f"unit={name}:{NUMBER}": "for every SKU",
            f"unit={first['sku']}/{name}:{NUMBER}": "for this SKU alone",
        }
        inquiry.ask("unit", doubt, choices, first["row"])
    rows = rows.drop("conversion_factor", strict=False)
    rows = rows.join(pairs.drop("row"), on=["sku", "unit"], how="left", maintain_order="left")
    return rows.with_columns(pl.col("conversion_factor").fill_null(1))
