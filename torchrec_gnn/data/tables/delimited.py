"""CSV and its relatives. A line that does not fit is refused, never skipped."""

import csv
import mmap
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path

import clevercsv
import duckdb

from torchrec_gnn.data.tables.columns import count_names
from torchrec_gnn.data.tables.heading import find_heading
from torchrec_gnn.data.tables.table import SAMPLE_ROWS, Table
from torchrec_gnn.database import set_variable
from torchrec_gnn.errors import InputError

SAMPLE_CHARACTERS, MAX_LINE = 2**16, 2**24
STAND_IN = "\x1f"  # for a longer separator, as Python's readers take one character
SEPARATORS = [",", ";", "\t", "|", STAND_IN]
STANDARD, MYSQL, UNQUOTED = '""', '"\\', ""  # the quote, and what escapes it
SOURCE = """read_csv(
    getvariable('file'), auto_detect = false, header = false, comment = '', compression = 'none',
    delim = getvariable('separator'), quote = getvariable('quoting')[1],
    escape = getvariable('quoting')[2], skip = {0}, columns = {{{1}}}, store_rejects = true,
    max_line_size = {2}, buffer_size = {2}
)"""
MISFIT = """SELECT line, error_type, split_part(trim(csv_line, chr(10)), chr(10), 1)[:60]
    FROM reject_errors WHERE trim(csv_line, ?) != '' ORDER BY line LIMIT 1"""
FAULTS = {
    "MISSING COLUMNS": "fewer than the table's {} cells",
    "TOO MANY COLUMNS": "more than the table's {} cells",
    "UNQUOTED VALUE": "a quote that is not closed where its cell ends",
}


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
        with file.open(encoding="utf-8-sig") as text:
            self.top = text.read(SAMPLE_CHARACTERS).split("\n")[:SAMPLE_ROWS]
        self.separator = separator or self._sniff(asked_for)
        set_variable(db, "separator", self.separator)
        head = list(islice((row for row in self._records() if any(row[2])), SAMPLE_ROWS))
        if not head:
            raise InputError(f"{name} is empty")
        rows = [cells for *_, cells in head]
        start, self.has_header, names = find_heading(name, rows, asked_for, header)
        self.row_names = {"first_cell": 0} if self.has_header and names[1:] == rows[start] else {}
        # Without names to go by, a second separator in every row's ids could be the real one.
        if not (separator or self.has_header or '"' in "".join(self.top)):
            for other in ",", ";", r"\t", r"\|", r"^\d+ \d":
                if all(re.search(other, "\n".join(row[:2])) for row in rows[start:]):
                    raise InputError(f"cannot tell what separates {name}; set dataset.separator")
        self.skip, self.sample = head[start][0] + self.has_header, rows[start + 1 :] or rows
        columns = ", ".join(f"c{n}: 'VARCHAR'" for n in range(len(names)))
        super().__init__(db, name, SOURCE.format(self.skip, columns, MAX_LINE), names)
        for _, line, cells in head[:start]:
            title = " ".join(filter(None, cells))
            self.notes.append(f"Skipped line {line} as a title: {title[:60]!r}.")

    def load(self, positions: Mapping[str, int]) -> None:
        misfits = []
        for quoting in self._quotings():
            if not (misfit := self._read({**positions, **self.row_names}, quoting)):
                break
            misfits += [misfit] if quoting else []
        else:
            record, kind, text = max(misfits)
            line = next((line for n, line, _ in self._records() if n + 1 == record), record)
            fault = FAULTS.get(kind, f"a fault ({kind.lower()})").format(len(self.columns))
            cause = "aligned with spaces, " * (self.separator == " ") + "cut off or damaged"
            self.refuse(f"line {line:,}", f"{text!r} has {fault}. Is the file {cause}?")
        for column in self.row_names:
            self.refuse_repeats(column, "occurs twice. Does the header lack a name?")
        if self.has_header and len(positions) > 1 and not self.casts:
            # Files that were joined end to end have a header for each part, perhaps after a BOM.
            names = [self.columns[position] for position in positions.values()][:2]
            same = " AND ".join(f"replace({c}, chr(65279), '') = ?" for c in [*positions][:2])
            if count := self.value(f"DELETE FROM rows WHERE {same}", *names):
                self.notes.append(f"Skipped {count:,} repeats of the header.")

    def place(self, row: int) -> str:
        records = islice(self._records(), self.skip, None)
        lines = (line for _, line, cells in records if len(cells) >= len(self.columns))
        return f"line {next(islice(lines, row, None), row + 1 + self.skip):,}"

    def _sniff(self, asked_for: Collection[str]) -> str:
        sample = "\n".join(self.top).replace("::", STAND_IN).replace("\0", "")
        # One that parts the columns' names comes first, whatever other columns hold.
        used = [s for s in SEPARATORS if 2 * sample.count(s) >= len(self.top)]
        lines = sample.split("\n")[:5]
        named = [s for s in used if any(count_names(x.split(s), asked_for) > 1 for x in lines)]
        named += [" "] * bool(re.fullmatch(r'("[^",;|\t]+" )+"[^"]+"', lines[0]))  # as R writes
        dialect = clevercsv.Detector().detect(sample.strip() or ",", named or SEPARATORS)
        if dialect is None:
            raise InputError(f"cannot tell what separates {self.name}; set dataset.separator")
        return (dialect.delimiter or " ").replace(STAND_IN, "::")

    def _records(self) -> Iterator[tuple[int, int, list[str]]]:
        """Each record's number from 0, its first line's from 1, and its cells, trimmed."""
        delimiter = self.separator if len(self.separator) == 1 else STAND_IN
        csv.field_size_limit(2**31 - 1)
        with self.file.open(encoding="utf-8-sig", newline="") as text:
            lines = (line.replace(self.separator, delimiter) for line in text)
            reader, line = csv.reader(lines, delimiter=delimiter), 1
            for number, cells in enumerate(reader):
                yield number, line, [cell.lstrip("\ufeff").strip() for cell in cells]
                line = reader.line_num + 1

    def _quotings(self) -> list[str]:
        """No quoting comes first if a line ends in a quote's reach: it could swallow rows."""
        if all(line.startswith('"') for line in self.top[self.skip :][:2] if line):
            return [STANDARD, MYSQL]
        opened = rb'"(?<![^\n%b]")[^"\n]*\n' % re.escape(self.separator.encode())
        with self.file.open("rb") as f, mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_READ) as data:
            is_open = data.find(b'"') >= 0 and re.search(opened, data) is not None
        return [UNQUOTED, STANDARD, MYSQL] if is_open else [STANDARD, MYSQL, UNQUOTED]

    def _read(self, positions: Mapping[str, int], quoting: str) -> tuple[int, str, str] | None:
        """Fills `rows`, and returns the number, fault and text of a line that does not fit."""
        set_variable(self.db, "quoting", quoting)
        self._copy(positions)
        misfit = self.db.execute(MISFIT, [f'{self.separator} \t\r\n"\x1a']).fetchone()
        self.db.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
        # Files with commas or semicolons do know quoting, so there a quote is no part of an id.
        if not (misfit or quoting) and self.separator in (",", ";"):
            first_two = [f"#{n + 1}::TEXT ^@ '\"'" for n in range(len(positions))][:2]
            return self.value(f"SELECT bool_or({' OR '.join(first_two)}) FROM rows")
        return misfit
