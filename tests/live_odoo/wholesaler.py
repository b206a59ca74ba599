"""A company of 5,000 products and 50,000 sales lines. It takes minutes to make, so it is made once in an Odoo."""

from datetime import timedelta

import numpy as np

from tests.live_odoo.company import Company, monday

PRODUCTS, ORDERS, LINES_EACH, VENDORS, BATCH = 5000, 500, 100, 50, 500


def wholesaler():
    company = Company("North", "South", name="Test wholesaler")
    vendors = [company.partner(f"Vendor {number}") for number in range(VENDORS)]
    codes = [f"W{number:04}" for number in range(PRODUCTS)]
    for first in range(
        company.call("product.product", "search_count", domain=[["company_id", "=", company.id]]), PRODUCTS, BATCH
    ):
        numbers = range(first, first + BATCH)
        batch = [company.product_values(codes[number], partner_id=vendors[number % VENDORS]) for number in numbers]
        company.call("product.product", "create", vals_list=batch)
    company.products = {row["default_code"]: row["id"] for row in company.read("product.product", [], "default_code")}

    rng, popularity = np.random.default_rng(0), 1 / np.arange(20, PRODUCTS + 20)
    orders = []
    for number in range(ORDERS):
        chosen = rng.choice(PRODUCTS, LINES_EACH, replace=False, p=popularity / popularity.sum())
        day = monday() - timedelta(1 + number * 364 // ORDERS)
        orders.append((("North", "South")[number % 2], day, {codes[at]: int(rng.integers(1, 6)) for at in chosen}))
    for first in range(company.call("sale.order", "search_count", domain=[]), ORDERS, 10):
        company.past_sales(orders[first : first + 10])
    return company
