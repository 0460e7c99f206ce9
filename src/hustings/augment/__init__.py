"""Making new labelled rows from old ones."""
