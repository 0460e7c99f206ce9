"""Showing users' text in a terminal without letting it act there."""

import re

# Control codes, the overrides that reverse the text after them, and the undecodable bytes of a file's name.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, keep: str = "") -> str:
    """With each control code, other than those in `keep`, spelled out as an escape."""
    return _ACTIVE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)
