"""Simulations with a known truth, run through the product's own functions. See docs/calibration.md."""
