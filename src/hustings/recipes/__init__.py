"""Reading recipes and tasks, and the built-in ones."""
