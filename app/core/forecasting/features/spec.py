"""What a forecaster is fed. Its artifact keeps this, so that editing a default changes no stored model."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from app.core.history import smoothing
from app.core.history.constants import Constants

OWN = ("ahead", "factor", "dispersion", *smoothing.STATISTICS[smoothing.KNOWN + 1 :])
SHARED = (
    *(f"{whose}_{view}" for whose in ("own", "group") for view in ("period", "month", "amplitude")),
    *("group_momentum_fast", "group_momentum_slow", "chain_momentum"),
)
OFFERS = ("discount", "promo")
EVENTS = ("event_effect", "on_event", "before_event", "after_event", "in_long_event")
DAILY = (
    *("weekday", "weekday_recent", "day_of_week", "error_size", "weekday_error_size", "weekday_error"),
    *("closed_next", "closed_before", "date_effect", "chain_momentum_fast", "recent_discount", "recent_promo"),
)


def for_errors(names: list[str]) -> list[str]:
    """Those of a feature matrix that tell how wide its errors are."""
    telling = (*OWN, *EVENTS, *(OFFERS + DAILY) * (DAILY[0] in names))
    return [name for name in names if name in telling]


@dataclass(frozen=True)
class FeatureSpec:
    """The choices, made in training, that fix the features.

    horizon   how many periods ahead are learned, at most a year
    groups    the groupings pooled over
    prices    whether prices are used, and `offers` whether they or promotions are
    features  the names of the feature matrix's columns, in order
    effects   the weight that each driver has earned in the factor by which a period differs from an ordinary one
    cycle     the periods in a week, for days, and otherwise 1
    events    whether the features include events. Their effects are in the factor either way
    lifts     the usual log effect of each offer, which weekdays and events allow for
    """

    horizon: int
    groups: list[str]
    prices: bool
    offers: bool
    features: list[str]
    effects: list[float] = field(default_factory=list)
    constants: Constants = field(default_factory=Constants)
    cycle: int = 1
    events: bool = False
    lifts: list[float] = field(default_factory=list)

    @property
    def depth(self) -> int:
        """How many periods members forecast. Later ones go on from the last `cycle` of them."""
        return min(self.horizon, self.cycle) if self.cycle > 1 else self.horizon

    @property
    def computed(self) -> list[str]:
        """The names of all features that this release works out for it."""
        return [*OWN, *SHARED, *OFFERS * self.offers, *EVENTS * self.events, *DAILY * (self.cycle > 1)]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"constants": self.constants._asdict()}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "FeatureSpec":
        if unknown := set(values["features"]) - {*OWN, *SHARED, *OFFERS, *EVENTS, *DAILY}:
            raise ValueError(f"this release cannot compute the features {sorted(unknown)}")
        return replace(cls(**values), constants=Constants.from_json(values["constants"]))
