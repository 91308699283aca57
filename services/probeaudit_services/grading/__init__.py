"""Decides whether a completion solves its task."""
