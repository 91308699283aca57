"""Fits linear probes on arrays."""
