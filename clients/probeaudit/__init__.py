"""Audits linear probes: labelled text in, claim records out."""
