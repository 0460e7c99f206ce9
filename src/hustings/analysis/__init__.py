"""Metrics, folds and other statistics."""
