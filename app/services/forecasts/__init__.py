"""Forecasts as they are served, and how they fared."""
