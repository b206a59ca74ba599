"""Suites that time a real service from outside, on generated data. Each yields the rows of one size."""
