"""Sales: taking them in, reading them back and deleting them."""

from app.services.ingest.sales.contract import SalesOptions, SalesReceipt
from app.services.ingest.sales.intake import upload

__all__ = ["SalesOptions", "SalesReceipt", "upload"]
