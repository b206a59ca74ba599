"""Which column holds which field. Headers and cells are the evidence, and where they leave a doubt it is asked."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from app.files import evidence
from app.files.errors import BadTable
from app.files.grid import Cells, Grid
from app.files.headers import DOCUMENT, LABEL, OTHER_EVENT, TOTAL, letters, match, near_miss, says, words
from app.files.inquiry import Inquiry
from app.files.spec import Column, Match, TableSpec

MOST_CATEGORIES, MOST_CHOICES = 100, 50
UNNAMED = "Column "
_VARIANT = r"^((product|item) )?(variant|variation|size|colou?r)( (title|name))?$"
_MEASURE = r"qty|quant|unit|piece|sales|sold|stock|count|total|sum|average|weight"


@dataclass
class Layout:
    """Positions of columns.

    fields   of each field. `addends` has the further columns of a field that adds up.
    spread   in a wide table, of those that are each headed by a value of the field `across`
    others   of those that hold no field, and that the user has said nothing of
    ones     there is no column of units, because each row is one
    """

    fields: dict[str, int] = field(default_factory=dict)
    addends: dict[int, str] = field(default_factory=dict)
    categories: dict[str, int] = field(default_factory=dict)
    across: str = "date"
    spread: list[int] = field(default_factory=list)
    others: list[int] = field(default_factory=list)
    ones: bool = False


def arrange(grid: Grid, spec: TableSpec, inquiry: Inquiry, dates: list[int]) -> Layout:
    """Give every column its part. `dates` are the columns that are headed by one."""
    return _Arrangement(grid, spec, inquiry, Layout(spread=dates)).run()


@dataclass
class _Arrangement:
    grid: Grid
    spec: TableSpec
    inquiry: Inquiry
    layout: Layout
    free: list[int] = field(default_factory=list)
    settled: set[int] = field(default_factory=set)
    """Free columns that lost to another for a field, or that a question offers for one."""
    guessed: list[int] = field(default_factory=list)

    def run(self) -> Layout:
        header, options, layout = self.grid.header, self.inquiry.options, self.layout
        unwanted, spread = set(map(letters, options.ignore)), set(layout.spread)
        self.free = [
            at for at, name in enumerate(header) if name and letters(name) not in unwanted and at not in spread
        ]
        self._take_mapped()
        if "location" in self._open() and self.spec.units and options.across == "location":
            self.settled.update(self._matches(self._open()["location"]))
        for column in self._open().values():
            if own := [at for at in self._matches(column, Match.OWN_NAME) if self._speaks_of(column, at)]:
                self._take(column, min(own))
        for least in (Match.LOOSE, Match.POSSIBLE):  # A header that names one field is no rival for another.
            for column in self._open().values():
                if not column.adds_up and self._matches(column, least).keys() - self.settled:
                    self._choose(column)
        self._settle_rivals()
        self._refuse_repeats()
        self._find_missing()
        self._ask_near_misses()
        if self.spec.categories:
            self._keep_categories()
        else:
            self._ask_variants()
        layout.others = sorted({*self.free, *self.guessed} - self.settled)
        return layout

    def _open(self) -> dict[str, Column]:
        """The fields that have no column yet."""
        held = {self.layout.across, self.spec.units} if self.layout.spread else set()
        return {each.name: each for each in self.spec.columns if each.name not in {*self.layout.fields, *held}}

    def _cells(self, at: int) -> Cells:
        return self.grid.column(at)

    def _matches(self, column: Column, least: Match = Match.POSSIBLE) -> dict[int, Match]:
        return {at: found for at in self.free if (found := match(self.grid.header[at], column, self.spec)) >= least}

    def _take(self, column: Column, at: int) -> None:
        if column.name in self.layout.fields:
            self.layout.addends[at] = column.name
        self.layout.fields.setdefault(column.name, at)
        self.free = [other for other in self.free if other != at]

    def _take_mapped(self) -> None:
        header, options = self.grid.header, self.inquiry.options
        known = {column.name: column for column in self.spec.columns}
        positions = {letters(name): at for at, name in reversed(list(enumerate(header)))}
        for name in options.columns:
            if name not in known:
                raise BadTable(
                    f"{name!r} is no field of {self.spec.name}.", f"Map one of: {', '.join(known)}.", field=name
                )
            wanted = options.headers_of(name)
            if len(wanted) > 1 and not known[name].adds_up:
                detail = f"Both {wanted[0]!r} and {wanted[1]!r} are said to hold {name}."
                raise BadTable(detail, "Choose one of them.", field=name, headers=self.inquiry.headers[:100])
            for each in wanted:
                if (at := header.index(each) if each in header else positions.get(letters(each))) is None:
                    detail, remedy = (
                        f"No column is headed {each!r}. {self._listed()}",
                        f"Correct the mapping of {name}.",
                    )
                    raise BadTable(detail, remedy, field=name, headers=self.inquiry.headers[:100])
                self._take(known[name], at)

    def _listed(self) -> str:
        return f"The headers are: {', '.join(repr(name[:100]) for name in self.grid.header[:20] if name) or 'none'}."

    def _choose(self, column: Column) -> None:
        """Take the one column that header and cells agree on, or ask."""
        found = self._matches(column)
        named = [at for at in found if found[at] > Match.POSSIBLE]
        elsewhere = [self._matches(other, Match.LOOSE) for other in self.spec.columns if other != column]
        possible = [at for at in found if at in named or not any(at in each for each in elsewhere)]
        possible = [at for at in possible if not self._belied(column, at, found[at])]
        fitting = [at for at in possible if self._fits(column, at, found[at])] if possible != named[:1] else possible
        # With nothing better, a named column is taken even if its cells are at fault, and the refusal names the row.
        rivals = self._without_echoes(column, fitting, found) or [at for at in named if at in possible][:1]
        if not rivals:
            return
        is_sure = found[rivals[0]] > Match.POSSIBLE or (column.name == "date" and self._only_dates() == rivals[0])
        if len(rivals) > 1 or not is_sure:
            names = [self.grid.header[at] for at in rivals]
            choices = {f"map={column.name}:{name}": self._example(at) for at, name in zip(rivals, names, strict=True)}
            if len(rivals) == 1 and not column.required and column.name != self.spec.units:
                choices[f"ignore={names[0]}"] = "it does not"
            self.inquiry.ask(column.name, f"{' or '.join(map(repr, names))} could hold {column.name}.", choices)
        self._take(column, rivals[0])
        self.settled.update(possible)

    def _belied(self, column: Column, at: int, found: Match) -> bool:
        """Whether the cells show that the header means something else here."""
        cells = self._cells(at)
        if not self._speaks_of(column, at):
            return True
        if column.name == "sku":
            has_documents = any(says(self.grid.header[other], DOCUMENT) for other in self.free if other != at)
            could_be = len(self._matches(column)) > 1 or (found < Match.CLEAR and has_documents)
            return could_be and evidence.numbers_lines(cells)
        if column.kind == "number":
            return (column.name == self.spec.units or found == Match.POSSIBLE) and evidence.is_money(cells)
        return column.kind == "date" and not evidence.holds(cells, "date") and self._only_dates() is not None

    def _speaks_of(self, column: Column, at: int) -> bool:
        """False of a column that shares the field's name, and has none of its values."""
        if column.name == "sku":
            return bool(self._cells(at).filled.any())
        if self.spec.categories or not column.vocabulary:
            return True
        return not set(map(letters, column.vocabulary)).isdisjoint(map(letters, self._cells(at).texts.drop_nulls()))

    def _fits(self, column: Column, at: int, found: Match) -> bool:
        cells = self._cells(at)
        if column.kind == "number":
            return evidence.has_figures(cells) and not (found == Match.POSSIBLE and says(cells.header, LABEL))
        if column.name == "location" and found == Match.POSSIBLE:
            return cells.texts.drop_nulls().n_unique() > 1
        return evidence.holds(cells, column.kind)

    def _without_echoes(self, column: Column, fitting: list[int], found: dict[int, Match]) -> list[int]:
        """Without each column that repeats a better named one, or only describes it, as a name does a code."""
        kept: list[int] = []
        for at in sorted(fitting, key=lambda at: -found[at]):
            cells = self._cells(at)
            describes = column.kind in ("text", "code") or (column.kind == "date" and found[at] == Match.LOOSE)
            if not any(
                letters(self.grid.header[better]) == letters(cells.header)  # That is refused.
                or evidence.same(self._cells(better), cells, column.kind)
                or (
                    describes
                    and found[better] == Match.CLEAR > found[at]
                    and evidence.determines(self._cells(better), cells)
                )
                for better in kept
            ):
                kept.append(at)
        return kept

    def _example(self, at: int) -> str:
        texts = self.grid.texts.gather(self._cells(at).codes[self._cells(at).filled][:50]).unique(maintain_order=True)
        return f"{self.grid.header[at]}: {', '.join(texts.head(3).str.head(30)) or 'empty'}"

    def _settle_rivals(self) -> None:
        """Add up the columns of a field that is a sum. The user's word on any other field settles its rivals."""
        for column in self.spec.columns:
            if column.adds_up:
                for at in self._matches(column, Match.LOOSE):
                    self._take(column, at)
            elif column.name in self.inquiry.options.columns or (self.layout.spread and column.name == self.spec.units):
                self.settled.update(self._matches(column))

    def _only_dates(self) -> int | None:
        """The one free column that is plainly of dates, in a table with one date to a row."""
        if sum(column.kind == "date" for column in self.spec.columns) > 1:
            return None
        found = [at for at in self.free if not says(self.grid.header[at], OTHER_EVENT)]
        found = [at for at in found if evidence.holds(self._cells(at), "date")]
        found = [at for at in found if not evidence.holds(self._cells(at), "number")]
        return found[0] if len(found) == 1 else None

    def _find_missing(self) -> None:
        date = self._open().get("date")
        date_is_named = date is None
        if date and date.required and (at := self._only_dates()) is not None:
            self._take(date, at)
        self._find_spread(date_is_named)
        for column in self._open().values():
            if column.name == self.spec.units:
                self._find_units(column)
            elif column.required:
                self._ask_missing(column, {})

    def _figures(self) -> list[int]:
        """The free columns of numbers that could be units."""
        cells = [self._cells(at) for at in self.free]
        cells = [each for each in cells if not says(each.header, TOTAL) and not evidence.is_money(each)]
        return [each.column for each in cells if evidence.holds(each, "number") or not each.filled.any()]

    def _find_spread(self, date_is_named: bool) -> None:
        """A column for each SKU shows in a row for each date, beside numbers whose headers name no measure."""
        layout, across = self.layout, self.inquiry.options.across
        if layout.spread or self.spec.units not in self._open():
            return
        figures = self._figures()
        if across is None and "sku" in self._open() and date_is_named and "date" in layout.fields and len(figures) > 1:
            keys = np.column_stack([self.grid.codes[at] for name, at in layout.fields.items()])
            names = [self.grid.header[at] for at in self.free if not says(self.grid.header[at], TOTAL)]
            plain = len(names) == len(figures) and not any(
                says(name, f"{_MEASURE}|{LABEL}|{DOCUMENT}") for name in names
            )
            across = "sku" if plain and len(np.unique(keys, axis=0)) == len(keys) else None
        if across and across not in layout.fields and figures:
            layout.across, layout.spread = across, figures
            self.free = [at for at in self.free if at not in figures]
            self.inquiry.notes.append(f"Each column of numbers was taken for a {across}: {len(figures):,}.")

    def _find_units(self, column: Column) -> None:
        """Sales may hold flags or prices alone, or a row for each unit, which shows in whole rows that repeat."""
        fields, figures = self.layout.fields, self._figures()
        ways = {f"across={name}": f"a column for each {name}" for name in ("location", "sku") if name in self._open()}
        ways = ways if len(figures) > 1 else {}
        if column.required:
            return self._ask_missing(column, ways)
        documents = [at for at in self.free if says(self.grid.header[at], DOCUMENT)]
        if self.inquiry.options.each_row or (documents and set(figures) <= set(documents) and self._rows_repeat()):
            self.layout.ones = True
            self.inquiry.notes.append(f"No column holds {column.name}, so each row was taken for one unit.")
        elif (self.free and ("in_stock" not in fields or figures)) or not set(self.spec.wide) & set(fields):
            self._ask_missing(column, ways | {"each_row=unit": "each row is one unit"})
        return None

    def _rows_repeat(self) -> bool:
        filled = np.column_stack(self.grid.codes)[self._cells(next(iter(self.layout.fields.values()), 0)).filled]
        return len(np.unique(filled, axis=0)) < len(filled)

    def _ask_missing(self, column: Column, other_ways: dict[str, str]) -> None:
        """The likeliest column comes first, and stands in so that the rest of the file's doubts are found too."""

        def unlikely(at: int) -> tuple[bool, ...]:
            cells = self._cells(at)
            if column.kind in ("number", "date"):
                return (
                    not evidence.holds(cells, column.kind),
                    evidence.is_money(cells),
                    says(cells.header, f"{LABEL}|{DOCUMENT}"),
                )
            describes = says(cells.header, r"product|item|article|material|row labels") or cells.header.startswith(
                UNNAMED
            )
            return not cells.filled.any(), evidence.holds(cells, "date"), not describes, evidence.holds(cells, "number")

        offered = sorted(self.free[: 4 * MOST_CHOICES], key=unlikely)[:MOST_CHOICES]
        choices = {f"map={column.name}:{self.grid.header[at]}": self._example(at) for at in offered}
        if column.name == "sku" and self.spec.units in self._open() and len(self._figures()) > 1:
            other_ways = {"across=sku": "a column for each sku"}
        choices = (
            dict([*choices.items()][:3]) | other_ways | choices | {f"map={column.name}:HEADER": "any other column"}
        )
        self.inquiry.ask(column.name, f"No column holds {column.name}. {self._listed()}", choices)
        if not offered:
            raise BadTable(f"No column holds {column.name}.", "Add one.")
        self._take(column, offered[0])
        self.guessed.append(offered[0])

    def _refuse_repeats(self) -> None:
        header = self.grid.header
        counts, exact = Counter(map(letters, header)), Counter(header)
        used = [*self.layout.fields.values(), *(self.free if self.spec.categories else [])]
        repeated = [at for at in used if counts[letters(header[at])] > 1]
        if repeated := repeated + [at for at in self.layout.spread if exact[header[at]] > 1]:
            name = header[repeated[0]]
            raise BadTable(f"Two columns are headed {name!r}.", "Remove or rename one of them.", field=name)

    def _ask_near_misses(self) -> None:
        fields = [column.name for column in self.spec.columns if self.spec.categories or column.name in self._open()]
        for at in self.free:
            header = self.grid.header[at]
            if (
                at not in self.settled
                and (name := near_miss(header, fields))
                and (self.spec.categories or letters(header) != letters(name))
            ):
                choices = {f"map={name}:{header}": "it is that", f"ignore={header}": "it is not"}
                self.inquiry.ask(header, f"The column {header!r} looks like a misspelling of {name}.", choices)
                self.settled.add(at)

    def _ask_variants(self) -> None:
        """Left out in silence, such a column would add up several things as one SKU."""
        if (sku := self.layout.fields.get("sku")) is None or sku in self.guessed:
            return
        for at in sorted(set(self.free) - self.settled):
            cells = self._cells(at)
            if says(cells.header, _VARIANT) and not evidence.determines(self._cells(sku), cells):
                doubt = f"One SKU has several values of {cells.header!r}. To order each apart, export a code for each."
                self.inquiry.ask(cells.header, doubt, {f"ignore={cells.header}": "they are one SKU"})
                self.settled.add(at)

    def _keep_categories(self) -> None:
        taken = ("row", *(column.name for column in self.spec.columns))
        for at in self.free:
            if self.grid.header[at] != f"{UNNAMED}{at + 1}":
                name = "_".join(words(self.grid.header[at].casefold())) or "category"
                self.layout.categories[f"{name}_" if name in taken else name] = at
        if len(self.layout.categories) > MOST_CATEGORIES:
            raise BadTable(f"The table has over {MOST_CATEGORIES} category columns.", "Leave out those of no use.")
        self.free = []
