"""What must last: teams, datasets, operations and their claims, on SQLite or PostgreSQL."""
