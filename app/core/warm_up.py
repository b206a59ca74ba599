"""Compiles the numeric kernels, which numba then keeps on disk, so that no user's first call waits for that."""

import numpy as np

from app.core.generated import generate
from app.core.inventory import Terms
from app.core.model import Recipe
from app.core.study import Study


def compile_kernels() -> None:
    """By using them, since numba compiles for the very types that it is called with."""
    panel = generate(8, 60).panel
    model = Study(panel, Terms.uniform(len(panel)), horizon=4).model(Recipe("moving_average", "newsvendor"))
    model.forecast(panel, 4).quantiles(np.array([0.5]))


if __name__ == "__main__":
    compile_kernels()
