"""What a database's client or a chat prints around a table, and layouts that are no table."""

import re

from torchrec_gnn.errors import InputError

MARGIN = 4000  # characters at each end of the text in which to look
AROUND = re.compile(
    r"^(\(\d+ \w+( \w+)?\)|\d+ rows? (in set|selected).*|(Completion t|T)ime: \d.*|"
    r"```\w*|[ |+:]*-{3}[-+|:,;\t ]*) *$",
    re.MULTILINE,
)
BLOCK = re.compile(r"\s*([\w-]+):\n((?<=\d:\n)\w*\d\W|([^\s,]+,.*\n){1,500}[\w-]+:\n)")
IN_BLOCKS = """blocks of rows, as the Netflix Prize's files do. Convert it to CSV with
    awk '/:$/ {id = substr($0, 1, length($0) - 1); next} {print id "," $0}' FILE > log.csv
and, if those lines name items, set dataset.item=0 dataset.user=1"""


def only_the_table(text: str, name: str) -> tuple[str, list[str]]:
    """The text with rules and counts of rows blanked out, and a note on each."""
    if block := BLOCK.match(text):
        raise InputError(f"{name} has lines such as '{block[1]}:' above {IN_BLOCKS}")
    top, notes = text.find("\n", MARGIN) + 1 or len(text), []
    found = [*AROUND.finditer(text, 0, top), *AROUND.finditer(text, max(top, len(text) - MARGIN))]
    for match in reversed(found):
        line = text.count("\n", 0, match.start()) + 1
        notes.append(f"Skipped line {line:,}, which is no row: {match[0][:60]!r}.")
        text = text[: match.start()] + text[match.end() :]
    return text, notes[::-1]
