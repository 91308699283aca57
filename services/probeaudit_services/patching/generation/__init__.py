"""Writes greedy and sampled completions, sharing all that the prompts have in common."""
