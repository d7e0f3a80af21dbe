"""A run for each person, over HTTP and JSON. docs/personal.md describes it."""
