"""Bytes into text."""

import re

import charset_normalizer

from torchrec_gnn.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(content: bytes, name: object, encoding: str | None = None) -> tuple[str, str]:
    """The text, and its encoding."""
    # A list of ids looks like noise to the library, so its limit on noise is lifted.
    allowed = [encoding] if encoding else ENCODINGS
    matches = charset_normalizer.from_bytes(content, cp_isolation=allowed, threshold=100)
    # Its own favourite can be Windows-1252 for valid UTF-8, which garbles a lone €.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(
            f"{name} is not a text file in {encoding or 'UTF-8, UTF-16 or Windows-1252'}"
        )
    if match.encoding == "cp1252" and not encoding:
        _refuse_damaged_utf8(content.decode(errors="replace"), name)
    return text, match.encoding


def _refuse_damaged_utf8(text: str, name: object) -> None:
    """One bad byte, as where a file is cut off, must not garble every other id."""
    if len(re.findall(r"[^\0-\x7f]", text)) > 2 * text.count("\ufffd"):
        line = text.count("\n", 0, text.find("\ufffd")) + 1
        raise InputError(f"{name}, line {line:,}: a byte is not UTF-8, unlike the rest of the file")
