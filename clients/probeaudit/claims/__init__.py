"""Statistics and outcome rules. Pure functions, shared by the orchestrator and `verify`."""
