"""Indices from top-k, argmax and sort, where a tie or a rounding may decide either way."""
