"""Reading and writing rows, in chunks."""
