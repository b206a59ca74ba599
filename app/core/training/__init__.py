"""From a panel to a model: folds, blends, and the comparison behind `auto`."""
