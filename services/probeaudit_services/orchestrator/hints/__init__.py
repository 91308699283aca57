"""Puts decoded labels into prompts as hints, and grades what the model writes."""
