"""Takes studies, shares the workers between teams, and assembles the records."""
