"""Artifacts of earlier formats, as today's. What their release's code supplied is written out here for good."""

import safetensors.numpy

from app.core.artifact import Saved

_CONSTANTS_1 = {
    "half_lives": [1.0, 2.0, 4.0, 8.0, 20.0, 60.0],
    "level_mix": [0.1, 0.0, 0.1, 0.3, 0.3, 0.2],
    "level_prior": 0.3,
    "floor": 0.03,
    "tail_dispersion": 0.6,
    "settling": 8.0,
    "surprise": 3.0,
    "oldest": 52.0,
    "dormancy": float("inf"),
    "launch_share": 1.0,
    "smearing": 0.0,
    "outlier_ratios": [10.0, 100.0, 20.0],
    "outlier_deviations": 5.0,
    "momentum_decays": [0.4, 0.85],
    "momentum_prior": 5.0,
    "season_fade": 0.5,
    "season_prior": 20.0,
    "price_smoothing": 0.04,
    "response_priors": [0.3, 3.0],
    "zero_runs": [13.0, 1e-4],
    "memory": float("inf"),
}
_OWN_FEATURES_1 = [
    *("ahead", "factor", "dispersion", "level_0", "level_1", "level_2", "level_3", "level_4", "level_5"),
    *("lag_1", "lag_2", "lag_3", "lag_4", "typical_recent", "typical", "zeros_recent", "zeros", "stockouts_recent"),
    *("evidence", "size", "since_sale", "since_known", "age", "log_level"),
]
_SHARED_FEATURES_1 = [
    *("own_period", "own_month", "own_amplitude", "group_period", "group_month", "group_amplitude"),
    *("group_momentum_fast", "group_momentum_slow", "chain_momentum"),
]
_ORDER_NETWORK_1 = {
    "usual_ratio": 5.0,
    "context": [
        *("log_demand", "slowness", "log_variation", "log_dispersion", "log_trend_after", "log_trend_before"),
        *("log_lead", "lead", "zero_inflation"),
    ],
    "heads": {"pace": [1.0], "noise": [0.0] * 8, "cost_sensitivity": [0.3], "share": [0.0] * 8, "trust": [0.9]}
    | {"cover": [1.0], "safety": [0.0], "rise": [0.2, 0.1], "quantiles": [0.4, 0.7, 0.6]},
    "quantile_ratios": [0.35, 0.6, 1.0],
    "ratios": [1.0, 200.0],
    "max_lead": 8,
}


def forecaster(saved: Saved) -> Saved:
    if saved.format > 1:
        return saved
    values, design = saved.values, saved.values["design"]
    features = _OWN_FEATURES_1 + _SHARED_FEATURES_1 + ["discount", "promo"] * design["offers"]
    design = design | {"features": features, "constants": _CONSTANTS_1}
    dispersion = {"features": _OWN_FEATURES_1, "coefficients": values["spread"]}
    return Saved(values | {"design": design, "dispersion": dispersion}, saved.files)


def policy(saved: Saved) -> Saved:
    if saved.format > 1:
        return saved
    values, files = dict(saved.values), {}
    if "newsvendor" in values:
        shift, by_speed = values["newsvendor"]
        values["newsvendor"] = {
            "shift": shift,
            "by_speed": by_speed,
            "exposure": 0.0,
            "totals_shift": 0.0,
            "overlap": 0.6,
        }
    if "neural.safetensors" in saved.files:
        weights = safetensors.numpy.load(saved.files["neural.safetensors"])
        renamed = {name.replace("luck", "noise"): array for name, array in weights.items()}
        values["order_network"] = _ORDER_NETWORK_1
        files["order_network.safetensors"] = safetensors.numpy.save(renamed)
    return Saved(values, files)
