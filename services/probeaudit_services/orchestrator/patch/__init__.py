"""The patch part of a study."""
