"""An LLM as a classifier: its prompt, the reading of its replies, and its samples."""
