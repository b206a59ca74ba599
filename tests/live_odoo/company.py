"""A company in a real Odoo, and what its people do there. It shares no code with the connector."""

import os
import secrets
from collections import Counter
from datetime import UTC, datetime, timedelta

import httpx

from tests.live_odoo.browser import Browser

RIGHTS = ("purchase.group_purchase_user", "sales_team.group_sale_salesman_all_leads", "stock.group_stock_user")
"""The groups that docs/odoo.md asks for."""

QUIET = {"tracking_disable": True, "no_reset_password": True}


def noon(day):
    return f"{day} 12:00:00"


class Company:
    """Makes a new company with these warehouses, or finds the one of that `name`."""

    def __init__(self, *warehouses, name=None):
        headers = {"Authorization": f"bearer {os.environ['ODOO_KEY']}", "X-Odoo-Database": os.environ["ODOO_DATABASE"]}
        self.http = httpx.Client(base_url=os.environ["ODOO_URL"], headers=headers, timeout=600, trust_env=False)
        self.name, self.context = name or f"Test {secrets.token_hex(3)}", {}
        found = self.call("res.company", "search", domain=[["name", "=", self.name]])
        self.id = found[0] if found else self.create("res.company", name=self.name)
        self.context = {"allowed_company_ids": [self.id]}
        if not found:
            for each in warehouses:
                self.create("stock.warehouse", name=each, code=each[:5].upper(), company_id=self.id)
        rows = self.read("stock.warehouse", [], "name", "lot_stock_id", "in_type_id")
        self.warehouses = {row["name"]: row for row in rows}
        self.customer = self.partner("Customer")
        self.units, self.dozens = self.ref("uom.product_uom_unit"), self.ref("uom.product_uom_dozen")
        self.products = {}

    def call(self, model, method, context=(), **arguments):
        body = arguments | {"context": QUIET | self.context | dict(context)}
        reply = self.http.post(f"/json/2/{model}/{method}", json=body)
        assert reply.is_success, reply.json()["message"]
        return reply.json()

    def create(self, model, **values):
        return self.call(model, "create", vals_list=[values])[0]

    def write(self, model, id, **values):
        self.call(model, "write", ids=id if isinstance(id, list) else [id], vals=values)

    def read(self, model, domain, *fields, context=()):
        return self.call(model, "search_read", context, domain=domain, fields=fields, order="id", load=None)

    def ref(self, name):
        module, name = name.split(".")
        return self.read("ir.model.data", [["module", "=", module], ["name", "=", name]], "res_id")[0]["res_id"]

    def user(self, rights=RIGHTS, others=()):
        """A new user of this company, signed in."""
        login, companies = secrets.token_hex(8), [self.id, *(other.id for other in others)]
        groups = [self.ref(name) for name in ("base.group_user", *rights)]
        user = {"name": "Restock", "login": login, "password": login, "group_ids": [[6, 0, groups]]}
        self.create("res.users", **user, company_id=self.id, company_ids=[[6, 0, companies]])
        return Browser(login)

    def key(self, rights=RIGHTS, others=()):
        return self.user(rights, others).new_key()

    def partner(self, name):
        found = self.read("res.partner", [["name", "=", name], ["company_id", "=", self.id]], "id")
        return found[0]["id"] if found else self.create("res.partner", name=name, company_id=self.id)

    def product_values(self, code, cost=4, **vendor_terms):
        values = {"name": f"Product {code}", "default_code": code, "is_storable": True, "company_id": self.id}
        sellers = [[0, 0, {"delay": 7, "price": cost} | vendor_terms]] if vendor_terms else []
        return values | {"standard_price": cost, "list_price": 2.5 * cost, "seller_ids": sellers}

    def product(self, code, vendor=None, **terms):
        terms |= {"partner_id": self.partner(vendor)} if vendor else {}
        self.products[code] = self.create("product.product", **self.product_values(code, **terms))
        return self.products[code]

    def sale_values(self, warehouse, day, quantities):
        """A quantity may be a pair, with its unit."""
        lines = []
        for code, amount in quantities.items():
            quantity, unit = amount if isinstance(amount, tuple) else (amount, self.units)
            line = {"product_id": self.products[code], "product_uom_qty": quantity, "product_uom_id": unit}
            lines.append([0, 0, line | {"name": str(code), "price_unit": 10, "tax_ids": []}])
        order = {"partner_id": self.customer, "warehouse_id": self.warehouses[warehouse]["id"]}
        return order | {"date_order": noon(day), "order_line": lines}

    def past_sales(self, orders):
        """Confirmed orders that move no stock, as when a company brings its history into Odoo."""
        made = self.call("sale.order", "create", vals_list=[self.sale_values(*order) for order in orders])
        self.write("sale.order", made, state="sale")
        return made

    def sell(self, warehouse, day, quantities):
        order = self.create("sale.order", **self.sale_values(warehouse, day, quantities))
        self.call("sale.order", "action_confirm", ids=[order])
        self.write("sale.order", order, date_order=noon(day))
        return order

    def count(self, warehouse, quantities, **lot):
        place = self.warehouses[warehouse]["lot_stock_id"]
        rows = [
            {"product_id": self.products[code], "location_id": place, "inventory_quantity_auto_apply": quantity} | lot
            for code, quantity in quantities.items()
        ]
        self.call("stock.quant", "create", {"inventory_mode": True}, vals_list=rows)

    def confirm(self, order, day):
        self.call("purchase.order", "button_confirm", ids=[order])
        self.write("purchase.order", order, date_approve=noon(day))

    def move(self, domain, day, share=1.0, backorder=True):
        """Validate the waiting transfers that `domain` finds, for a share of each line."""
        for picking in self.read("stock.picking", [*domain, ["state", "not in", ["done", "cancel"]]], "id"):
            own = [["picking_id", "=", picking["id"]]]
            for move in self.read("stock.move", own, "product_uom_qty"):
                self.write("stock.move", move["id"], quantity=-(-move["product_uom_qty"] * share // 1), picked=True)
            context = {"skip_backorder": True, "skip_sms": True}
            context |= {} if backorder else {"picking_ids_not_to_backorder": [picking["id"]]}
            assert self.call("stock.picking", "button_validate", context, ids=[picking["id"]]) is True
            done = [move["id"] for move in self.read("stock.move", [*own, ["state", "=", "done"]], "id")]
            self.write("stock.move", done, date=noon(day))

    def orders(self, *domain):
        """Purchase orders, each with its `warehouse` and its `lines` by product code."""
        codes = {id: code for code, id in self.products.items()}
        places = {row["in_type_id"]: name for name, row in self.warehouses.items()}
        fields = "name", "partner_id", "picking_type_id", "state", "origin", "date_order", "write_date"
        orders = self.read("purchase.order", list(domain), *fields)
        fields = "product_id", "product_qty", "product_uom_qty", "product_uom_id", "price_unit", "date_planned"
        lines = self.read("purchase.order.line", [], "order_id", *fields)
        for order in orders:
            own = [line for line in lines if line["order_id"] == order["id"]]
            order |= {"warehouse": places[order["picking_type_id"]]}
            order |= {"lines": {codes[line["product_id"]]: line for line in own}}
            assert len(order["lines"]) == len(own), "A product is on an order twice"
        return orders

    def drafted(self, *domain):
        """Stock units on draft orders, by warehouse and code."""
        total = Counter()
        for order in self.orders(["state", "=", "draft"], *domain):
            total.update({(order["warehouse"], code): line["product_uom_qty"] for code, line in order["lines"].items()})
        return dict(+total)

    def own_figures(self, field):
        """A field of Odoo's products, such as `qty_available`, by warehouse and code."""
        return {
            (name, row["default_code"]): row[field]
            for name, warehouse in self.warehouses.items()
            for row in self.read(
                "product.product", [], "default_code", field, context={"warehouse_id": warehouse["id"]}
            )
            if row[field]
        }

    def sold(self, before):
        """The totals of Odoo's Sales Analysis, by warehouse and code."""
        codes = {id: code for code, id in self.products.items()}
        domain = [["state", "=", "sale"], ["date", "<", str(before)], ["product_id", "!=", False]]
        grouping = {"groupby": ["warehouse_id", "product_id"], "aggregates": ["product_uom_qty:sum"]}
        groups = self.call("sale.report", "formatted_read_group", domain=domain, **grouping)
        return {(row["warehouse_id"][1], codes[row["product_id"][0]]): row["product_uom_qty:sum"] for row in groups}


def monday(weeks_ago=0):
    today = datetime.now(UTC).date()
    return today - timedelta(today.weekday() + 7 * weeks_ago)
