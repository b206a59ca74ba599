"""Chains: lines that are supplied by other lines, and whose transfers and purchases are decided together."""
