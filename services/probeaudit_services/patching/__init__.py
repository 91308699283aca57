"""Runs a model to its output: with a state swapped in, or to write text."""
