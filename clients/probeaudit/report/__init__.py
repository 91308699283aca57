"""Results for people: the terminal and report.html."""
