"""The services behind probeaudit. They need the `server` extra."""
