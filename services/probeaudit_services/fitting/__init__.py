"""Nested selection, shared by the probe and the surface classifiers so that both get the same effort."""
