"""The activation cache: Redis in front, and everything also in the blob store."""
