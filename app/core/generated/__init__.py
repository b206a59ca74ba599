"""Generated data for the demo, benchmarks and tests. The same arguments give the same data."""

from app.core.generated.sales import Chain, generate

__all__ = ["Chain", "generate"]
