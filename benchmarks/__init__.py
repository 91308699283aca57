"""Speed comparisons. Each module named `bench_NAME` offers `run() -> list[Comparison]`."""
