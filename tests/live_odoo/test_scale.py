"""The time of a sync for 5,000 products and 50,000 sales lines. Run it with -s to see the figures."""

import os
import time
from datetime import timedelta

from app.connectors.odoo import mirror
from tests.live_odoo.company import monday
from tests.live_odoo.wholesaler import LINES_EACH, ORDERS, wholesaler


def test_a_later_sync_is_quicker_than_the_first(cron_for, monkeypatch):
    monkeypatch.setattr(mirror, "OVERLAP", timedelta(seconds=1))  # or else all that was just made would be pulled again
    company, seconds = wholesaler(), {}
    cron, earlier = cron_for(company), [order["id"] for order in company.read("purchase.order", [], "id")]
    company.call("purchase.order", "button_cancel", ids=earlier)
    company.call("purchase.order", "unlink", ids=earlier)

    def timed(name, *arguments):
        start = time.monotonic()
        report = cron.sync(monday(), *arguments)
        seconds[name], lines = time.monotonic() - start, sum(len(order["lines"]) for order in report["orders"])
        print(f"{name}: {seconds[name]:.1f} s, {len(report['orders'])} drafts, {lines} lines, load {os.getloadavg()}")
        return report

    first = timed("First, with training and every draft")
    job = cron.rows("/jobs")[0]
    print("Training ran from", job["started_at"], "to", job["finished_at"])
    assert first["loaded"]["sales"] == ORDERS * LINES_EACH
    for order in first["orders"][:5]:
        cron.set_quantity(monday(), order["location"], order["lines"][0]["sku"], 999)
    later = timed("Later, with five changed drafts")
    assert [order["action"] for order in later["orders"]].count("updated") == 5
    assert {order["action"] for order in timed("Again, pulling everything", "--full")["orders"]} == {"unchanged"}
    assert len(company.read("purchase.order", [], "id")) == len(first["orders"])
    assert seconds["Later, with five changed drafts"] < seconds["First, with training and every draft"]
