"""One module for each form that a table comes in. Each gives a `Sheet` and interprets no cell."""
