"""Finds, describes and loads models, and turns texts and spans into their tokens."""
