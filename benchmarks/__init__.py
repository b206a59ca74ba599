"""Times a real service from outside. docs/benchmarks.md gives the method."""
