import pytest

from tests.orders.conftest import Shop, item, ok

WEEKLY = {"A": 70, "B": 140, "C": 35, "D": 14}


class Wholesaler(Shop):
    def plan(self, run="current", **query):
        return ok(self.http.get(f"/orders/{run}/plan", params=query))

    def shares(self, by, run="current", **query):
        return ok(self.http.get(f"/orders/{run}/plan/breakdown", params={"by": by} | query))["items"]

    def stocked(self, **changes):
        """A run in which each item has three weeks of stock. A keyword changes the item of that SKU."""
        return self.order(*(item(sku, **{"on_hand": 3 * rate} | changes.get(sku, {})) for sku, rate in WEEKLY.items()))


@pytest.fixture
def shop(admin, run_jobs):
    """Steady sales. A and B come from Acme in a week, and C from Best in two. D has no supplier and no cost."""
    shop = Wholesaler(admin, run_jobs).sell({sku: [rate] * 12 for sku, rate in WEEKLY.items()})
    terms = ("A", "Acme", 2, 7), ("B", "Acme", 1, 7), ("C", "Best", 4, 14)
    shop.describe(
        *(
            {"sku": sku, "supplier": supplier, "unit_cost": cost, "selling_price": 2 * cost, "lead_time_days": days}
            for sku, supplier, cost, days in terms
        )
    )
    shop.train()
    return shop
