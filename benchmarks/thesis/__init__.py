"""The thesis's experiment on the VN2 competition data: see docs/thesis.md."""
