"""Sales history as arrays of series by period."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.calendar import Calendar
from app.core.events import Events


class PanelSource(Protocol):
    """A panel that may be too large to hold, and so is read a chunk of rows at a time. A Panel is one too."""

    @property
    def calendar(self) -> Calendar: ...

    @property
    def first(self) -> int: ...

    @property
    def periods(self) -> int: ...

    @property
    def groups(self) -> dict[str, Ints]: ...

    def __len__(self) -> int: ...

    def take(self, rows: Rows) -> "Panel": ...


@dataclass(frozen=True)
class Panel:
    """All that is known at a cut-off about n series over T complete periods.

    first     the calendar's number for column 0
    sales     float32 (n, T), 0 or more; NaN where unknown, and before a series' first row
    stockout  (n, T), true where stock ran out, so that demand was at least the sales
    groups    name to (n,) codes from 0, or -1 for none: "location", "sku" and each item category
    price     float32 (n, T + ahead), NaN where unknown; the columns past T are plans; None if never sent
    promo     float32 (n, T + ahead), 1 or 0, NaN where unknown; None if never sent
    unflagged (n, T), true where no `in_stock` was sent; None if it always was
    events    past and future; None if there are none
    """

    calendar: Calendar
    first: int
    sales: Floats
    stockout: Bools
    groups: dict[str, Ints] = field(default_factory=dict)
    price: Floats | None = None
    promo: Floats | None = None
    unflagged: Bools | None = None
    events: Events | None = None

    def __len__(self) -> int:
        return len(self.sales)

    @property
    def periods(self) -> int:
        return int(self.sales.shape[1])

    @property
    def cutoff(self) -> int:
        """The number of the first period after the history."""
        return self.first + self.periods

    def cut(self, periods: int) -> "Panel":
        """The first `periods` of history. Later prices and promotions stay, as plans."""
        unflagged = None if self.unflagged is None else self.unflagged[:, :periods]
        return replace(self, sales=self.sales[:, :periods], stockout=self.stockout[:, :periods], unflagged=unflagged)

    def take(self, rows: Rows) -> "Panel":
        return replace(
            self,
            sales=self.sales[rows],
            stockout=self.stockout[rows],
            groups={name: codes[rows] for name, codes in self.groups.items()},
            price=None if self.price is None else self.price[rows],
            promo=None if self.promo is None else self.promo[rows],
            unflagged=None if self.unflagged is None else self.unflagged[rows],
            events=None if self.events is None else self.events.take(rows),
        )
