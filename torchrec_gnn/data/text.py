"""Bytes into text."""

import charset_normalizer

from torchrec_gnn.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(content: bytes, name: object) -> str:
    # A list of ids looks like noise to the library, so its limit on noise is lifted.
    matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=100)
    # Its own favourite can be Windows-1252 for valid UTF-8, which garbles a lone €.
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{name} is not a text file in UTF-8, UTF-16 or Windows-1252")
    return text
