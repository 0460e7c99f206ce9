"""Asking LLM services, and keeping what they reply."""
