"""A linear model on hashed n-grams."""
