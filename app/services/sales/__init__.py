"""Sales: taking them in, reading them back and deleting them."""

from app.services.sales.contract import SalesOptions, SalesReceipt
from app.services.sales.intake import upload

__all__ = ["SalesOptions", "SalesReceipt", "upload"]
