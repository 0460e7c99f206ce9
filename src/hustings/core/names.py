"""Comparing the names of columns and labels as people write them."""

import unicodedata

ABSENT = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "NULL", "#NULL!", "None", ".")
"""How R, spreadsheets, pandas, SPSS and Stata write a missing value."""


def slug(name: str) -> str:
    """`Clear Non-Reply` becomes `clear_non_reply`. Two names with one slug are the same name."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    # Marks are the vowels of Indic scripts. A sign can be all that tells two labels apart, as in -1 and 1.
    spaced = "".join(char if unicodedata.category(char)[0] in "LMN" or char in "+<>" else " " for char in name)
    words = "_".join(spaced.split())
    if not words:
        return name
    return f"minus_{words}" if name[0] in "-−" else words
