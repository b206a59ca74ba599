"""From a panel to a model: cross-validation, the error model, and the selection behind `auto`."""
