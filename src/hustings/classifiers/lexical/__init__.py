"""A linear model on hashed character n-grams."""
