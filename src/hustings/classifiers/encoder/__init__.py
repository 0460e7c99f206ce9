"""A fine-tuned Hugging Face encoder."""
