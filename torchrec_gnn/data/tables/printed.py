"""What a database's client or a chat prints around a table, and layouts that are no table."""

import re

from torchrec_gnn.errors import InputError

MARGIN = 4000  # characters at each end of the text in which to look
AROUND = re.compile(
    r"^(\(\d+ rows?( affected)?\)|\d+ rows? (in set|selected).*|```\w*|[ |+:]*-{3}[-+|:,;\t ]*) *$",
    re.MULTILINE,
)
BLOCK = re.compile(r"\s*([\w-]*\d[\w-]*):\n[\w-]*\d[\w-]*\W")
AS_TABLE = """awk '/:$/ {key = substr($0, 1, length($0) - 1); next} {print key "," $0}'"""


def only_the_table(text: str, name: str) -> tuple[str, list[str]]:
    """The text with rules and counts of rows blanked out, and a note on each."""
    if block := BLOCK.match(text):
        raise InputError(
            f"{name} is laid out in blocks, as the Netflix Prize's files are: a line such as "
            f"'{block[1]}:', and then the rows for that id. Convert it to CSV with the id on each "
            f"row: {AS_TABLE} FILE > log.csv. If the ids are items, set dataset.item=0 and "
            "dataset.user=1"
        )
    top = text.find("\n", MARGIN) + 1 or len(text)
    found = [*AROUND.finditer(text, 0, top), *AROUND.finditer(text, max(top, len(text) - MARGIN))]
    notes = []
    for match in reversed(found):
        line = text.count("\n", 0, match.start()) + 1
        notes.insert(0, f"Skipped line {line:,}, which is no row: {match[0][:60]!r}.")
        text = text[: match.start()] + text[match.end() :]
    return text, notes
