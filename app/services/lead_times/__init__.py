"""Lead times learned from goods receipts: for the lines of a call, and as a report for planners."""

from app.services.lead_times.evidence import estimate

__all__ = ["estimate"]
