"""Removing the differences between texts that carry no meaning."""

import polars as pl

# WordPiece reads a run of over 100 characters as one unknown token, and some scripts do not space their words.
_LONG_RUN = r"(\S{90})"
_TITLE = r"(?:The |Mr\. |Mrs\. |Ms\. |Dr\. |Vice |Deputy )*"
_OFFICE = r"(?:President|Prime Minister|Chancellor|Secretary|Senator|Governor|Minister|Chair(?:man|woman)?)"
_SPEAKER_LABEL = "|".join(
    [
        r"Q[.:]?\s",
        r"(?:A|Question|Answer|QUESTION|ANSWER):",
        # A full stop ends a label only after a title, or "NO WAY. I won't." would lose its answer.
        rf"(?:{_TITLE.upper()}{_OFFICE.upper()}|MRS?\.|MS\.|DR\.)(?: [A-Z][A-Z'-]+){{0,3}}[.:]",
        r"[A-Z][A-Z.'-]{2,}(?: [A-Z][A-Z.'-]*){0,3}:",
        rf"{_TITLE}{_OFFICE}(?: [A-Z][\w'-]+){{0,2}}:",
        r"(?:Mrs?|Ms|Dr)\.? [A-Z][\w'-]+:",
        r"The President\.",
    ]
)


def tidy(text: pl.Expr, *, speech: bool) -> pl.Expr:
    """Composed accents and single spaces. Speech also loses the marks that depend on who transcribed it."""
    text = text.fill_null("").str.normalize("NFC")
    if speech:
        text = (
            text.str.replace_all("[‘’]", "'")
            .str.replace_all("[“”]", '"')
            .str.replace_all("…", "...")
            .str.replace(rf"^\s*(?:{_SPEAKER_LABEL})(\s*\S)", "${1}")
            .str.replace_all(r"[‒–—―]|-{2,}|(?:^|\s)-(?:\s|$)", " ")
            .str.replace_all(r"([a-z][.?!]|\])([A-Z])", "${1} ${2}")
        )
    return text.str.replace_all(_LONG_RUN, "${1} ").str.replace_all(r"\s+", " ").str.strip_chars()
