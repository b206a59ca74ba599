"""The constants by which sales become features."""

from typing import Any, NamedTuple

from app.core.calendar import Period


class Constants(NamedTuple):
    """`of` gives those of new models. An artifact keeps its own, so that editing them changes no stored model.

    Times are in periods and quantities in steps of the unit. Every value is a float, so numba compiles one signature.
    """

    half_lives: tuple[float, ...] = (1.0, 2.0, 4.0, 8.0, 20.0, 60.0)
    level_mix: tuple[float, ...] = (0.1, 0.0, 0.1, 0.3, 0.3, 0.2)  # the level, from the average at each half-life
    level_prior: float = 0.3  # periods of evidence that each average takes from the next slower one
    floor: float = 0.03  # keeps ratios to the level finite for series that hardly sell
    tail_dispersion: float = 0.6  # rare spikes make up the rest of the dispersion, and would overstate a stockout
    settling: float = 8.0  # the age from which one period may move the level by only `surprise` deviations
    surprise: float = 3.0
    oldest: float = 52.0  # ages are told apart up to this
    dormancy: float = 0.25  # years with no sale from which a series is flagged dormant
    launch_share: float = 1.0  # of first sales after a run of zeros, those that are a launch; learned in training
    smearing: float = 0.0  # gives back to lumpy series what `surprise` keeps out of their level; learned in training
    # An outlier is above this many times the second largest sale or the fourth largest, plus this many units.
    outlier_ratios: tuple[float, ...] = (10.0, 100.0, 20.0)
    outlier_deviations: float = 5.0  # it is also this far above the series' other sales, in their logs
    momentum_decays: tuple[float, ...] = (0.4, 0.85)
    momentum_prior: float = 5.0
    season_fade: float = 0.5  # the weight of a year relative to the one after it
    season_prior: float = 20.0  # weighted units of sales at which a group's own pattern counts for half
    price_smoothing: float = 0.04  # the share of the gap to each new price by which the regular price moves
    response_priors: tuple[float, ...] = (0.3, 3.0)  # variation in discount and promotion at which each counts for half
    zero_runs: tuple[float, ...] = (13.0, 1e-4)  # periods that say how likely a zero is, and the least likely run
    event_half_life: float = 2.0  # of the level on either side, with which an event is compared
    # Of the chain's log effects: on an event, around it, on one date of many, and of the share of the weekday replaced.
    event_variances: tuple[float, ...] = (0.04, 0.004, 0.0, 0.0)
    event_levels: tuple[float, ...] = (1.0, 0.4, 0.2)  # those variances' factors for the chain, a group and a series
    holiday_variance: float = 0.15  # their factor for public holidays, which nobody has said to matter
    event_significance: tuple[float, ...] = (9.0, 16.0)  # squared errors that overrule them, for a group and a series
    event_variation: float = 0.1  # of an effect from one time to the next
    event_fade: float = 0.7  # as `season_fade`
    weekday_half_lives: tuple[float, ...] = (273.0, 28.0)
    # Weighted units of sales at which a weekday counts for half: for the chain, a group, a series, and recent weeks.
    weekday_priors: tuple[float, ...] = (10.0, 150.0, 60.0, 50.0)
    error_half_lives: tuple[float, ...] = (91.0, 28.0)  # of the size of daily errors, and of a weekday's sign
    memory: float = float("inf")  # periods before a forecast's origin that get a factor and move the faster averages

    @classmethod
    def of(cls, period: Period) -> "Constants":
        if period != "day":
            return cls()
        return cls(
            half_lives=(1.5, 3.0, 7.0, 14.0, 35.0, 120.0),
            level_mix=(0.1, 0.1, 0.2, 0.25, 0.25, 0.1),
            level_prior=0.5,
            floor=0.005,
            settling=14.0,
            surprise=4.0,
            oldest=182.0,
            momentum_decays=(0.3, 0.85, 0.97),
            price_smoothing=0.01,
            response_priors=(0.5, 5.0),
            zero_runs=(28.0, 1e-5),
            event_half_life=12.0,
            holiday_variance=1.0,
            event_variances=(0.02, 0.004, 0.01, 0.15),
            memory=168.0,
        )

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Constants":
        frozen: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
        return cls(**frozen)
