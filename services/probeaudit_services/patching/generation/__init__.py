"""Continues prompts."""
