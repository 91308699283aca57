"""Readers and builders of datasets. Each yields plain rows."""
