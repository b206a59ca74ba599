"""An Odoo in memory, whose records and errors have the shapes that Odoo 19 gives. A live test compares the two."""

import json
import operator
from collections import defaultdict
from datetime import date, timedelta
from itertools import count

import httpx

DAY = date(2026, 3, 2)
NOW, LONG_AGO = "2026-03-02 06:00:00", "2026-01-01 00:00:00"
USER, BUYER = 5, 6
UNITS, DOZENS, GRAMS, KILOS = 1, 3, 14, 15
DOLLARS, EUROS = 1, 2
NORTH, SOUTH = 1, 2
ACME, BEST = 9, 10

BLANK = {
    "res.users": {"company_ids": [1]},
    "res.company": {"name": "Shop", "active": True},
    "res.partner": {"name": "", "active": True, "commercial_partner_id": 0},
    "res.currency": {"name": "", "rate": 1.0},
    "uom.uom": {"name": "", "factor": 1.0, "rounding": 0.01},
    "product.category": {"complete_name": "", "parent_id": False},
    "stock.warehouse": {"name": "", "active": True, "company_id": 1, "view_location_id": 0, "in_type_id": 0}
    | {"lot_stock_id": 0, "int_type_id": 0},
    "stock.route": {"active": True, "sequence": 0, "supplied_wh_id": False, "supplier_wh_id": False}
    | {"product_ids": [], "categ_ids": [], "warehouse_ids": []},
    "stock.rule": {"active": True, "route_id": 0, "action": "pull", "delay": 0},
    "stock.picking": {"name": "", "origin": False, "state": "draft", "create_uid": USER, "write_uid": USER},
    "stock.quant": {"product_id": 0, "location_id": NORTH, "quantity": 0.0},
    "stock.location": {"warehouse_id": False, "usage": "internal"},
    "stock.picking.type": {"warehouse_id": False},
    "product.product": {"default_code": False, "name": "", "active": True, "purchase_ok": True, "is_storable": True}
    | {"standard_price": 4.0, "lst_price": 10.0, "product_tmpl_id": 0, "uom_id": UNITS, "categ_id": False},
    "product.supplierinfo": {"partner_id": ACME, "product_tmpl_id": 0, "product_id": False, "product_uom_id": UNITS}
    | {"currency_id": DOLLARS, "sequence": 1, "delay": 7, "min_qty": 0.0, "price": 5.0, "discount": 0.0}
    | {"date_start": False, "date_end": False},
    "sale.order": {"state": "sale", "date_order": NOW},
    "sale.order.line": {"order_id": 0, "product_id": False, "warehouse_id": NORTH, "product_uom_qty": 0.0}
    | {"product_uom_id": UNITS, "state": "sale"},
    "purchase.order": {"name": "", "origin": False, "state": "draft", "create_uid": USER, "write_uid": USER}
    | {"partner_id": ACME, "picking_type_id": NORTH, "currency_id": DOLLARS, "date_order": NOW, "date_approve": False}
    | dict.fromkeys(("partner_ref", "note", "incoterm_id", "dest_address_id"), False),
    "purchase.order.line": {"order_id": 0, "product_id": False, "product_qty": 0.0, "product_uom_id": UNITS}
    | {"price_unit": 0.0, "discount": 0.0, "date_planned": NOW, "write_uid": USER},
    "stock.move": {"state": "assigned", "product_id": 0, "product_qty": 0.0, "quantity": 0.0, "product_uom": UNITS}
    | {"date": NOW, "date_deadline": False, "reference": "IN/1", "purchase_line_id": False}
    | {"location_id": 99, "location_dest_id": NORTH, "origin_returned_move_id": False}
    | {"picking_id": False, "write_uid": USER},
}
_LINKS = {"order_id": "sale.order", "partner_id": "res.partner"}
_LINKS |= dict.fromkeys(("location_id", "location_dest_id"), "stock.location")
_OPERATORS = {"=": operator.eq, "!=": operator.ne, ">": operator.gt, ">=": operator.ge, "child_of": operator.eq}
_OPERATORS |= {"in": lambda a, b: a in b, "not in": lambda a, b: a not in b, "like": lambda a, b: b in (a or "")}


def error(status, name, message):
    return httpx.Response(status, json={"name": name, "message": message, "arguments": [message], "context": {}})


class OdooDouble:
    """`before(model, method, body)` is called ahead of each call, and a response from it is the reply."""

    def __init__(self):
        self.tables, self.ids, self.shelf = defaultdict(dict), count(100), {}
        self.before, self.pulled = lambda *_: None, defaultdict(int)
        self.add("res.users", id=USER)
        self.add("res.company", id=1)
        self.add("stock.location", id=99, usage="supplier")
        for id, name in ((NORTH, "North"), (SOUTH, "South")):
            self.add("stock.warehouse", id=id, name=name, view_location_id=id, lot_stock_id=id, in_type_id=id)
            self.add("stock.location", id=id, warehouse_id=id)
            self.add("stock.picking.type", id=id, warehouse_id=id)
        for id, name, factor in (
            (UNITS, "Units", 1.0),
            (DOZENS, "Dozens", 12.0),
            (GRAMS, "g", 1.0),
            (KILOS, "kg", 1e3),
        ):
            self.add("uom.uom", id=id, name=name, factor=factor)
        for id, name, rate in ((DOLLARS, "USD", 1.0), (EUROS, "EUR", 0.8)):
            self.add("res.currency", id=id, name=name, rate=rate)
        for id, name in ((ACME, "Acme"), (BEST, "Best")):
            self.add("res.partner", id=id, name=name, commercial_partner_id=id)

    def add(self, model, **values):
        id = values.get("id") or next(self.ids)
        self.tables[model][id] = BLANK[model] | {"id": id, "write_date": LONG_AGO} | values
        return id

    def change(self, model, id, **values):
        self.tables[model][id] |= {"write_date": NOW} | values

    def product(self, code, *prices, **values):
        id = next(self.ids)
        self.add("product.product", **{"id": id, "default_code": code, "product_tmpl_id": id} | values)
        for price in prices:
            self.add("product.supplierinfo", product_tmpl_id=id, **price)
        return id

    def sell(self, product, quantity, moment=f"{DAY - timedelta(3)} 12:00:00", state="sale", **line):
        order = self.add("sale.order", date_order=moment, state=state)
        return self.add(
            "sale.order.line", order_id=order, product_id=product, product_uom_qty=quantity, state=state, **line
        )

    def lines_of(self, order):
        return [line for line in self.tables["purchase.order.line"].values() if line["order_id"] == order]

    def on_order(self):
        """For each order: its warehouse, its vendor, and each line's code and quantity."""
        products = self.tables["product.product"]
        return sorted(
            (
                order["picking_type_id"],
                order["partner_id"],
                sorted(
                    (products[line["product_id"]]["default_code"], line["product_qty"]) for line in self.lines_of(id)
                ),
            )
            for id, order in self.tables["purchase.order"].items()
        )

    def in_transfers(self):
        """For each move of a transfer: its source, its destination and its quantity."""
        moves = (move for move in self.tables["stock.move"].values() if move["picking_id"] and move["state"] == "draft")
        return sorted((move["location_id"], move["location_dest_id"], move["product_qty"]) for move in moves)

    def http(self):
        return httpx.Client(base_url="http://odoo.test", transport=httpx.MockTransport(self.answer))

    def answer(self, request):
        (model, method), body = request.url.path.split("/")[-2:], json.loads(request.content)
        self.context = body.pop("context", {})
        if model not in {*BLANK, *self.tables, "webclient"}:
            return error(404, "werkzeug.exceptions.NotFound", f"the model {model!r} does not exist")
        return self.before(model, method, body) or httpx.Response(
            200, json=getattr(self, method)(model, **body), headers={"Date": "Mon, 02 Mar 2026 06:00:00 GMT"}
        )

    def context_get(self, model):
        return {"lang": "en_US", "tz": False, "uid": USER}

    def has_access(self, model, operation):
        return False

    def has_group(self, model, ids, group_ext_id):
        return True

    def search_read(self, model, domain, fields, order, limit, load):
        found = self._search(model, domain)[:limit]
        self.pulled[model] += len(found) * (fields != ["id"])
        return [{name: self._value(model, record, name) for name in ("id", *fields)} for record in found]

    def search_count(self, model, domain):
        return len(self._search(model, domain))

    def formatted_read_group(self, model, domain, groupby, aggregates):
        ids = [record["id"] for record in self._search(model, domain)]
        return [{"__extra_domain": [[1, "=", 1]], "__count": len(ids), "id:sum": sum(ids) or False}]

    def onchange(self, model, **form):
        return {"value": {}}

    def web_save(self, model, ids, vals, specification):
        id = self.add(model)
        self.write(model, [id], vals | {"name": f"P{id:05}"})
        return [{"id": id, "name": f"P{id:05}"}]

    def write(self, model, ids, vals):
        self.change(model, ids[0], **{name: value for name, value in vals.items() if name != "order_line"})
        for _, id, move in vals.get("move_ids", []):
            id = id or self.add("stock.move", picking_id=ids[0], state="draft")
            self.change("stock.move", id, product_qty=move["product_uom_qty"], **move)
        for command, _, values in vals.get("order_line", []):
            if command == 0:
                self.add("purchase.order.line", order_id=ids[0], **values)
            for line in self.lines_of(ids[0]) if command == 6 else []:
                if line["id"] not in values:
                    del self.tables["purchase.order.line"][line["id"]]
        return True

    def action_cancel(self, model, ids):
        self.change(model, ids[0], state="cancel")
        for move in self._search("stock.move", [["picking_id", "in", ids]]):
            move["state"] = "cancel"
        return True

    def unlink(self, model, ids):
        assert self.tables[model].pop(ids[0])["state"] == "cancel"
        return True

    def _search(self, model, domain):
        return [record for _, record in sorted(self.tables[model].items()) if self._holds(model, record, domain)]

    def _holds(self, model, record, domain):
        stack = []
        for term in reversed(domain):
            if term == "!":
                stack.append(not stack.pop())
            elif term in ("|", "&"):
                stack.append((any if term == "|" else all)([stack.pop(), stack.pop()]))
            else:
                stack.append(_OPERATORS[term[1]](self._value(model, record, term[0]), term[2]))
        return all(stack)

    def _value(self, model, record, name):
        link, _, far = name.partition(".")
        if far:
            return self.tables[_LINKS[link]][record[link]][far] if link in _LINKS else LONG_AGO
        if name in ("qty_available", "outgoing_qty"):
            return self.shelf.get((self.context["warehouse_id"], record["id"], name), 0.0)
        if name == "order_line":
            return [line["id"] for line in self.lines_of(record["id"])] or False
        if model == "purchase.order.line" and name == "state":
            return self.tables["purchase.order"][record["order_id"]]["state"]
        if model == "purchase.order.line" and name == "product_uom_qty":
            return record["product_qty"] * self.tables["uom.uom"][record["product_uom_id"]]["factor"]
        return record[name]
