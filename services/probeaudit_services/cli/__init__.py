"""The `probeaudit-server` command."""
