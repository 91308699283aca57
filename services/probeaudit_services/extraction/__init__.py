"""Reads a model's residual stream at chosen places in texts."""
