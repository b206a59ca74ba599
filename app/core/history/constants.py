"""The constants by which sales become features."""

from typing import Any, NamedTuple


class Constants(NamedTuple):
    """These defaults are for new models. An artifact keeps its own, so that editing them changes no stored model.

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

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Constants":
        frozen: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
        return cls(**frozen)
