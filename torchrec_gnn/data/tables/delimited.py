"""CSV and its relatives. A line that does not fit is refused, never skipped."""

import csv
import mmap
import re
import statistics
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NoReturn

import clevercsv
import duckdb

from torchrec_gnn.data.tables.heading import find_heading
from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.database import set_variable
from torchrec_gnn.errors import InputError

SAMPLE_ROWS, SAMPLE_CHARACTERS = 200, 2**15
# Python's readers take one character, so this one stands in for a longer separator.
STAND_IN = "\x1f"
SEPARATORS = [",", ";", "\t", "|", STAND_IN]
# (quote, escape): the standard's, then MySQL's.
QUOTINGS, NO_QUOTING = (('"', '"'), ('"', "\\")), ("", "")

SOURCE = """read_csv(
    getvariable('file'), auto_detect = false, header = false, comment = '', compression = 'none',
    delim = getvariable('separator'), quote = getvariable('quote'), escape = getvariable('escape'),
    skip = {skip}, columns = {{{columns}}}, store_rejects = true
)"""


class DelimitedTable(Table):
    """`file` is UTF-8 with one kind of line ending. See `find_heading` for the last arguments."""

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        name: str,
        file: Path,
        separator: str | None,
        asked_for: Collection[str],
        header: bool | None,
    ) -> None:
        self.name, self.file = name, file
        self.separator = separator or self._sniff()
        head = list(islice((row for row in self._records() if any(row[2])), SAMPLE_ROWS))
        if not head:
            raise InputError(f"{name} is empty")
        start, self.has_header = find_heading([cells for *_, cells in head], asked_for, header)
        record, _, self.first_row = head[start]
        self.skip = record + self.has_header
        below = head[start + 1 :] or head[start:]
        width = statistics.mode(len(cells) for *_, cells in below)
        if not self.has_header:  # the first row may be the odd one
            self.first_row = (self.first_row + [""] * width)[:width]
            if separator is None:
                self._check_separator([cells for *_, cells in head[start:]])
        elif not any(self.first_row[width:]):
            del self.first_row[width:]
        columns = ", ".join(f"c{n}: 'VARCHAR'" for n in range(len(self.first_row)))
        super().__init__(db, name, SOURCE.format(skip=self.skip, columns=columns))
        for _, line, cells in head[:start]:
            title = " ".join(filter(None, cells))
            self.notes.append(f"Skipped line {line} as a title: {title[:60]!r}.")

    def load(self, positions: Mapping[str, int]) -> None:
        set_variable(self.db, "separator", self.separator)
        # Two stray quotes would pass for one long cell, and swallow the rows between them.
        unquoted_rows = 0
        if self._may_lack_quoting() and self._read(positions, *NO_QUOTING) is None:
            unquoted_rows = self.value("SELECT count(*) FROM rows")
        misfits = []
        for quoting in QUOTINGS:
            if (misfit := self._read(positions, *quoting)) is None:
                break
            misfits.append(misfit)
        if misfit is None:
            is_unquoted = self.value("SELECT count(*) FROM rows") < unquoted_rows
        else:  # files with commas or semicolons do know quoting
            is_unquoted = unquoted_rows and self.separator not in (",", ";")
        if is_unquoted:
            self._read(positions, *NO_QUOTING)
        elif misfit is not None:
            self._refuse_misfit(*max(misfits))
        self._drop_repeated_header(positions)

    def _refuse_misfit(self, record: int, kind: str, text: str) -> NoReturn:
        problem = {
            "MISSING COLUMNS": f"fewer than the table's {len(self.columns)} cells",
            "TOO MANY COLUMNS": f"more than the table's {len(self.columns)} cells",
            "UNQUOTED VALUE": "a quote that is not closed where its cell ends",
        }.get(kind, f"a fault ({kind.lower()})")
        line = next((line for number, line, _ in self._records() if number + 1 == record), record)
        shown = text.strip("\r\n").partition("\n")[0][:60]
        self.refuse(f"line {line:,}", f"{shown!r} has {problem}. Is the file cut off or damaged?")

    def place(self, row: int) -> str:
        records = islice(self._records(), self.skip, None)
        lines = (line for _, line, cells in records if len(cells) >= len(self.columns))
        return f"line {next(islice(lines, row, None), row + 1 + self.skip):,}"

    def _column_names(self) -> list[str]:
        return self.first_row

    def _sample(self) -> str:
        with self.file.open(encoding="utf-8-sig") as text:
            return "".join(text.readlines(SAMPLE_CHARACTERS)[:SAMPLE_ROWS])

    def _sniff(self) -> str:
        if not (sample := self._sample().replace("::", STAND_IN)).strip():
            raise InputError(f"{self.name} is empty")
        dialect = clevercsv.Detector().detect(sample[: 2 * SAMPLE_CHARACTERS], SEPARATORS)
        if dialect is None:
            raise InputError(f"cannot tell what separates {self.name}; set dataset.separator")
        return (dialect.delimiter or " ").replace(STAND_IN, "::")

    def _records(self) -> Iterator[tuple[int, int, list[str]]]:
        """Each record's number from 0, its first line's from 1, and its cells, trimmed."""
        delimiter = self.separator if len(self.separator) == 1 else STAND_IN
        with self.file.open(encoding="utf-8-sig", newline="") as text:
            lines = (line.replace(self.separator, delimiter) for line in text)
            reader, line = csv.reader(lines, delimiter=delimiter), 1
            try:
                for number, cells in enumerate(reader):
                    yield number, line, [cell.strip() for cell in cells]
                    line = reader.line_num + 1
            except csv.Error as error:
                self.refuse(f"line {line:,}", f"{error}. Is a quote not closed?")

    def _check_separator(self, rows: list[list[str]]) -> None:
        """Without names to go by, a second separator in every row's ids could be the real one."""
        ids, sample = ["\n".join(row[:2]) for row in rows], self._sample()
        for other in ",", ";", r"\t", r"\|", r"^\d+ \d":
            if '"' not in sample and all(re.search(other, cells) for cells in ids):
                raise InputError(f"cannot tell what separates {self.name}; set dataset.separator")

    def _may_lack_quoting(self) -> bool:
        """Whether it has quotes, but too few at its top for them to be surely the format's."""
        with (
            self.file.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            has_quotes = content.find(b'"') >= 0
        top = self._sample().splitlines()[self.skip :][:5]
        quoted = sum(line.startswith('"') or line.endswith('"') for line in top)
        return has_quotes and quoted < max(2, len(top) - 1)

    def _read(
        self, positions: Mapping[str, int], quote: str, escape: str
    ) -> tuple[int, str, str] | None:
        """Fills `rows`, and returns the number, fault and text of a line that does not fit."""
        set_variable(self.db, "quote", quote)
        set_variable(self.db, "escape", escape)
        self._copy(positions)
        blank = f'{self.separator} \t\r\n"\x1a'
        query = "FROM reject_errors SELECT line, error_type, csv_line WHERE trim(csv_line, ?) != ''"
        misfit = self.db.execute(f"{query} ORDER BY line LIMIT 1", [blank]).fetchone()
        self.db.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
        return misfit

    def _drop_repeated_header(self, positions: Mapping[str, int]) -> None:
        """Files that were joined end to end have one for each part, perhaps after a BOM."""
        if self.has_header and len(positions) > 1:
            same = " AND ".join(f"{column} IN (?, chr(65279) || ?)" for column in positions)
            names = [self.columns[position] for position in positions.values() for _ in range(2)]
            if count := self.value(f"DELETE FROM rows WHERE {same}", *names):
                self.notes.append(f"Skipped {count:,} repeats of the header.")
