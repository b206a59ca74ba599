"""Which warehouse supplies which, by Odoo's resupply routes."""

from dataclasses import dataclass

from app.connectors.odoo.api import Api, Record
from app.connectors.odoo.catalogue import Product

_ACTIVE = ["active", "=", True]


@dataclass(frozen=True)
class Resupply:
    warehouse: int
    delay: int


class Routes:
    """As Odoo chooses: a route on the product, then one on its category or a parent, then one on the warehouse."""

    def __init__(self, api: Api) -> None:
        fields = ["sequence", "supplied_wh_id", "supplier_wh_id", "product_ids", "categ_ids", "warehouse_ids"]
        routes = sorted(api.read("stock.route", [_ACTIVE], fields), key=lambda route: route["sequence"])
        rules = api.read("stock.rule", [_ACTIVE], ["route_id", "action", "delay"])
        self.buying = {rule["route_id"] for rule in rules if rule["action"] == "buy"}
        self.routes = [
            route
            | {name: set(route[name] or ()) for name in ("product_ids", "categ_ids", "warehouse_ids")}
            | {"delay": sum(rule["delay"] for rule in rules if rule["route_id"] == route["id"])}
            for route in routes
            if route["supplied_wh_id"] or route["id"] in self.buying
        ]

    def resupply(self, warehouse: int, product: Product) -> Resupply | None:
        """None where the warehouse buys the product."""
        routes: list[Record] = [
            route
            for route in self.routes
            if route["supplied_wh_id"] == warehouse or (route["id"] in self.buying and product.prices)
        ]
        for links, own in (
            ("product_ids", [product.template]),
            ("categ_ids", product.categories),
            ("warehouse_ids", [warehouse]),
        ):
            if route := next((route for route in routes if not route[links].isdisjoint(own)), None):
                return Resupply(route["supplier_wh_id"], route["delay"]) if route["supplier_wh_id"] else None
        return None
