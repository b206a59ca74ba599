"""What the command line tells every suite."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from app.core.generated.businesses import Kind


@dataclass(frozen=True)
class Options:
    """`rows` names the extras to time. mlforecast gets the first `peer_series`, or else as many as it can hold."""

    rows: Collection[str]
    seed: int
    business: Kind
    recipe: dict[str, Any]
    peer_series: int | None
