"""A small shop, and the calls that its ERP and its admin make. `http` is an admin's client, in process or not."""

from datetime import date, timedelta

ORDER_DATE = date(2024, 4, 15)
WEEKS = 30
SKUS = ("48", "23", "7")
RECIPE = {"forecaster": "moving_average", "policy": "newsvendor", "promote": "always"}


def ok(response):
    assert response.is_success, response.text
    return response.json()


def sales(weeks=range(-WEEKS, 0), location="61", skus=SKUS, quantity=None):
    """A body for /sales. Weeks count from the order date's, so history is negative."""
    rows = [
        {
            "location": location,
            "sku": sku,
            "date": str(ORDER_DATE + timedelta(weeks=week)),
            "quantity": 3 + (week * 7 + row) % 5 if quantity is None else quantity,
        }
        for row, sku in enumerate(skus)
        for week in weeks
    ]
    return {"rows": rows}


def upload(http, body=None, **params):
    return http.post("/sales", json=body or sales(), params={"grain": "period", **params})


def stored_sales(http, **chosen):
    return ok(http.get("/sales", params={"limit": 1, **chosen}))["total"]


def order(http, on_hand=2, key=None, skus=SKUS, **options):
    items = [{"location": "61", "sku": sku, "on_hand": on_hand, "in_transit": [0, 3]} for sku in skus]
    body = {"order_date": str(ORDER_DATE), "items": items, **options}
    return http.post("/orders", json=body, headers={"Idempotency-Key": key} if key else {})


def set_up(http, period):
    """Give the shop holidays, an event, a supplier's terms, a shelf life, backorders and a centre."""
    terms = {"source": "centre"}, {"shelf_life_days": 10}, {"unmet_demand": "backorder"}
    item = {"location": "61", "unit_cost": 2, "supplier": "Acme", "lead_time_days": 7}
    tables = {
        "/items": [item | {"sku": sku} | own for sku, own in zip(SKUS, terms, strict=True)],
        "/suppliers": [{"supplier": "Acme", "order_days": "monday", "order_cost": 5, "minimum_value": 20}],
        "/suppliers/closures": [{"supplier": "Acme", "start": "2024-04-20", "end": "2024-05-10"}],
        "/events": [{"name": "Fair", "date": day} for day in ("2024-02-05", "2024-04-29")],
    }
    ok(http.patch("/settings", json={"period": period, "country": "DE"}))
    for path, rows in tables.items():
        ok(http.post(path, json={"rows": rows}))


def load(http, business):
    """Send all of a generated business's settings and tables."""
    ok(http.patch("/settings", json=business.settings))
    for path, table in business.uploads().items():
        ok(http.post(path, content=table.write_csv()))


def train(http, **changes):
    return ok(http.post("/train", json=RECIPE | changes))


def count(http, path):
    return ok(http.get(path))["total"]
