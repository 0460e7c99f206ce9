"""From a transcript to turns, exchanges and sub-questions."""
