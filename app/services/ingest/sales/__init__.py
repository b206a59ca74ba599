"""Sales: taking them in, reading them back and deleting them."""

from app.services.ingest.sales.contract import SalesOptions, SalesUploadReport
from app.services.ingest.sales.intake import upload

__all__ = ["SalesOptions", "SalesUploadReport", "upload"]
