"""Fits classifiers that never run a language model."""
