"""Bytes into text."""

import charset_normalizer

from torchrec_gnn.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(
    content: bytes, name: object, encoding: str | None = None, strict: bool = True
) -> tuple[str, str]:
    """The text, and its encoding. Unless `strict`, a bad byte becomes NUL, and NUL is let pass."""
    # A list of ids looks like noise to the library, so its limit on noise is lifted.
    allowed = [encoding] if encoding else ENCODINGS
    matches = charset_normalizer.from_bytes(content, cp_isolation=allowed, threshold=100)
    # Its own favourite can be Windows-1252 for valid UTF-8, which garbles a lone €.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    text, found = ("\0", "") if match is None else (str(match), match.encoding)
    if found in ("", "cp1252") and not encoding:
        # One bad byte, as where a file is cut off, must not garble every other id.
        utf8 = content.decode("utf-8-sig", errors="replace")
        if len(utf8) - len(utf8.encode("ascii", "ignore")) > 2 * utf8.count("\ufffd"):
            text, found = utf8.replace("\ufffd", "\0"), "utf_8"
    if (bad := text.find("\0")) >= 0 and not (line := text.count("\n", 0, bad)):
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise InputError(f"{name} is not a text file in {expected}")
    if bad >= 0 and strict:
        raise InputError(f"{name}, line {line + 1:,}: a byte is not UTF-8 text, unlike the rest")
    return text, found
