"""The analyses that `analyze` can run. Each takes a Study and gives a table."""
