"""A column of ids as a vocabulary. The checks read each distinct id once, not each row."""

from collections.abc import Sequence
from typing import Any

from torchrec_gnn.data.splits import first_of_each
from torchrec_gnn.data.tables.table import NOT_ONE_ID, Table
from torchrec_gnn.data.vocabulary import Vocabulary
from torchrec_gnn.database import set_variable

MAX_ID_LENGTH = 1000
EXACT_WHOLE_NUMBERS = {"FLOAT": 2**24, "DOUBLE": 2**53}

MISSING = ["NULL", "\\N"]
# These may mean no id, or be one. The words are also names and codes, so only numbers show them up.
DOUBTFUL = ["nan", "NaN", "None", "<NA>", "NaT", "N/A", "n/a", "#N/A", "(null)", "[NULL]"]
DOUBTFUL += ["<null>"]
DOUBTFUL += ["undefined", "(not set)", "(blank)", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!"]
WORDS = ["na", "null", "none", "nil", "nan", "n/a", "missing", "unknown", "anonymous", "guest"]
WORDS += ["-", "--", "?", ".", "inf", "total", "sum", "grand total"]
NOTHING = {"", "NA", "null", *MISSING, *DOUBTFUL}

NO_BREAK, WIDE_DIGITS = "\xa0\u2007\u202f", "".join(map(chr, range(0xFF10, 0xFF1A)))
TRIMMED = f"trim(id, ' \t\u200b\ufeff{NO_BREAK}')"
# Equal for ids that look the same.
SEEN = f"nfc_normalize(translate({TRIMMED}, '{NO_BREAK}{WIDE_DIGITS}', '   0123456789'))"
WHOLE = r"-?(0|[1-9]\d*)"
# As R and NumPy write numbers. A spreadsheet writes a capital E, and rounds the larger ones.
EXPONENT = r"-?\d(\.\d+)?(e\+(0\d|1[0-4])|E\+?0?[0-6])"


class Cells:
    """The distinct cells of a column, in a table of `cell`, `id` and `is_plain`."""

    def __init__(self, table: Table, column: str) -> None:
        self.table, self.column, self.name = table, column, f"{column}_found"
        self.side = column.rstrip("_")
        cells = f"SELECT DISTINCT {column} AS cell FROM rows"
        is_plain = f"coalesce(regexp_full_match(id, '{WHOLE}'), false)"
        is_plain = "id IS NOT NULL" if table.type_of(column) == "BIGINT" else is_plain
        ids = f"SELECT cell, {_as_text(table, column)} AS id FROM ({cells})"
        table.db.execute(
            f"CREATE TABLE {self.name} AS SELECT *, {is_plain} AS is_plain FROM ({ids})"
        )
        self.are_plain = self.value("bool_and(is_plain)")

    def value(self, expression: str, condition: str = "true") -> Any:
        return self.table.value(f"SELECT {expression} FROM {self.name} WHERE {condition}")

    def count(self, condition: str) -> int:
        """Among the ids that are not plain whole numbers, as most are."""
        return 0 if self.are_plain else self.value("count(*)", f"NOT is_plain AND ({condition})")

    def change(self, assignment: str, condition: str = "NOT is_plain") -> None:
        self.table.db.execute(f"UPDATE {self.name} SET {assignment} WHERE {condition}")

    def drop(self, condition: str) -> None:
        self.table.db.execute(f"DELETE FROM {self.name} WHERE {condition}")

    def rows_with(self, condition: str) -> str:
        return f"{self.column} IN (SELECT cell FROM {self.name} WHERE {condition})"

    def refuse(self, condition: str, problem: str) -> None:
        if self.count(condition):
            self.table.refuse_where(self.rows_with(condition), self.column, problem)

    def note(self, text: str) -> None:
        self.table.notes.append(text)


def number_ids(
    table: Table,
    column: str,
    trim: bool | None,
    missing: Sequence[str] | None = None,
    float_ids: bool | None = None,
    among: str = "true",
) -> Vocabulary:
    """Makes the table `COLUMN_ids`, which leads from a `cell` to its `position`.

    A cell without an id is not in it. Rows that do not meet the condition `among` raise no doubt
    about that. For the other arguments, see `LogSettings`.
    """
    cells = Cells(table, column)
    set_variable(table.db, "missing", ["", *(MISSING if missing is None else missing)])
    is_missing = f"list_contains(getvariable('missing'), coalesce({TRIMMED}, ''))"
    cells.drop(is_missing if missing else f"NOT is_plain AND {is_missing}")
    _refuse_damage(cells)
    _trim(cells, trim)
    _drop_decimals(cells, float_ids)
    if missing:  # as -1 may have been -1.0
        cells.drop(is_missing)
    elif missing is None:
        _refuse_doubtful(cells, among)
    _note_oddities(cells)
    # The order of `Vocabulary.collect`.
    table.db.execute(
        f"""CREATE TABLE {column}_ids AS
        SELECT cell, id, (dense_rank() OVER (ORDER BY length(id), id) - 1)::INTEGER AS position
        FROM {cells.name}"""
    )
    ids = table.db.execute(f"SELECT id FROM {column}_ids ORDER BY position").fetchnumpy()["id"]
    return Vocabulary(ids[first_of_each(ids)].tolist())


def _refuse_damage(cells: Cells) -> None:
    table = cells.table
    if cells.count(bad := "contains(id, chr(0))"):
        row = table.value(f"SELECT min(rowid) FROM rows WHERE {cells.rows_with(bad)}")
        table.refuse(table.place(row), f"a byte is not UTF-8 text, in the {cells.side}")
    cells.refuse("contains(id, '\n')", "has a line break in it. Is a quote not closed?")
    if cells.value("count(*)", long := f"length(id) > {MAX_ID_LENGTH}"):
        problem = f"is over the limit of {MAX_ID_LENGTH:,} characters"
        table.refuse_where(cells.rows_with(long), cells.column, problem)
    is_list = r"regexp_full_match(id, '\[.*\]|\{.*[,:].*\}')"
    if cells.count("contains(id, ',')") and cells.value(f"bool_and({is_list})"):
        cells.refuse(is_list, NOT_ONE_ID)


def _trim(cells: Cells, trim: bool | None) -> None:
    if not cells.count(f"id != {SEEN}"):
        return
    padded = f"id != {TRIMMED}"
    is_layout = rf"bool_and({padded}) OR bool_and(regexp_full_match({TRIMMED}, '-?\d+(\.0+)?'))"
    # The filled cells decide, as a printed table pads its NA too.
    filled = f"lower({TRIMMED}) NOT IN {tuple(WORDS)}"
    if (count := cells.count(padded)) and (
        trim or (trim is None and cells.value(is_layout, filled))
    ):
        cells.change(f"id = {TRIMMED}, is_plain = regexp_full_match({TRIMMED}, '{WHOLE}')")
        cells.note(f"Trimmed the spaces around {count:,} {cells.side} ids.")
    for edge in f"^([ {NO_BREAK}]*)", f"([ {NO_BREAK}]*)$":
        spaces = f"repeat(' ', length(regexp_extract(id, '{edge}')))"
        cells.change(f"id = regexp_replace(id, '{edge}', {spaces})", f"id != {TRIMMED}")
    twins = f"SELECT {SEEN} FROM {cells.name} GROUP BY ALL HAVING count(DISTINCT id) > 1"
    is_twin = f"id != {SEEN} AND {SEEN} IN ({twins})"
    if trim:
        cells.change(f"id = {SEEN}", is_twin)
    elif trim is None:
        cells.refuse(
            is_twin,
            "differs from another only by spaces, or in how a character is stored. "
            "Set dataset.trim=true to merge such ids, or false to keep them apart",
        )


def _drop_decimals(cells: Cells, float_ids: bool | None) -> None:
    """One missing value makes pandas write 101 as 101.0."""
    if float_ids is False:
        return
    cells.refuse(
        r"regexp_full_match(id, '-?\d(\.\d+)?e\+(1[6-9]|[2-9]\d)')",
        "is too large for a float to hold exactly. Export the ids as text or whole numbers, "
        "or set dataset.float_ids=false to take them as they are",
    )
    has_exponent = f"regexp_full_match(id, '{EXPONENT}') AND try_cast(id AS DOUBLE) % 1 = 0"
    is_float = rf"(regexp_full_match(id, '{WHOLE}\.0+') OR {has_exponent})"
    whole = f"if({has_exponent}, try_cast(id AS DOUBLE)::BIGINT::VARCHAR, split_part(id, '.', 1))"
    if not (count := cells.count(is_float)):
        return
    if float_ids is None:
        is_twin = f"{is_float} AND {whole} IN (SELECT id FROM {cells.name})"
        # Among codes, 1E3 is one of them.
        has_codes = cells.count(f"NOT {is_float} AND regexp_matches(id, '\\d')")
        is_twin += " AND contains(id, '.')" if has_codes else ""
        if twin := cells.value(f"min({whole})", is_twin):
            cells.refuse(
                f"{is_float} AND {whole} = '{twin}'",
                f"may be the same as '{twin}'. Set dataset.float_ids=true to merge such ids, "
                "or dataset.float_ids=false to keep them apart",
            )
        if has_codes or not cells.count(f"{is_float} AND regexp_matches(id, '[.+]')"):
            return  # as with versions: 1.0 beside 1.1
    cells.change(f"id = {whole}, is_plain = true", is_float)
    cells.note(f"Read {count:,} {cells.side} ids without their decimals, as 7 for 7.0.")


def _refuse_doubtful(cells: Cells, among: str) -> None:
    if cells.are_plain and not cells.value("count(*)", "id = '-1'"):
        return
    doubtful = f"NOT is_plain AND {TRIMMED} IN {tuple(DOUBTFUL)}"
    if 2 * cells.count("true") < cells.value("count(*)", "is_plain"):
        doubtful += f" OR NOT is_plain AND lower({TRIMMED}) IN {tuple(WORDS)}"
        if cells.value("count(*)", "id ^@ '-'") == 1:
            doubtful += " OR id = '-1'"
    elif 5 * cells.count(r"NOT regexp_matches(id, '\d')") < cells.value("count(*)"):
        # Among codes such as u17, only these two have been seen as names.
        doubtful += f" OR lower({TRIMMED}) IN {(*WORDS, '-1')} AND id NOT IN ('NA', 'null')"
    if found := cells.value(f"list(DISTINCT {TRIMMED} ORDER BY {TRIMMED})", doubtful):
        spellings = ",".join(f"'{word}'" for word in [*found, *MISSING])
        cells.table.refuse_where(
            f"{among} AND {cells.rows_with(doubtful)}",
            cells.column,
            f'could mean that there is none. Set "dataset.missing=[{spellings}]" to drop such '
            'rows, or "dataset.missing=[]" to keep them',
        )


def _note_oddities(cells: Cells) -> None:
    """They stay ids, exactly as given, but may be damage that the user should hear of."""
    odd, side = r"NOT regexp_full_match(id, '-?\d+')", cells.side
    if not (count := cells.count(odd)):
        return
    if 2 * count < cells.value("count(*)"):
        example = cells.value("min(id)", odd)[:60]
        cells.note(f"Most {side} ids are whole numbers, but not {count:,} such as {example!r}.")
    elif word := cells.value("min(id)", "id IN ('NA', 'null', 'none')"):
        cells.note(f"Took the {side} {word!r} for an id; if it means none, see dataset.missing.")
    if count := cells.count("id != nfc_normalize(id)"):
        cells.note(f"{count:,} {side} ids have accents as separate characters, and keep them so.")
    if count := cells.count(r"id SIMILAR TO '\d[.,]\d+E\+\d+'"):
        cells.note(
            f"{count:,} {side} ids are in scientific notation. If a spreadsheet rounded them, "
            "different ones have become one."
        )


def _as_text(table: Table, column: str) -> str:
    kind = table.type_of(column)
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        table.refuse_where(f"{column} IS NOT NULL", column, NOT_ONE_ID)
    if kind.startswith("DECIMAL"):
        return r"regexp_replace(cell::VARCHAR, '\.0+$', '')"
    if kind not in EXACT_WHOLE_NUMBERS:
        return "cell::VARCHAR"
    # One missing value turns a data frame's whole numbers into floats.
    table.refuse_where(
        f"NOT isnan({column}) AND abs({column}) >= {EXACT_WHOLE_NUMBERS[kind]}",
        column,
        "is too large for a float to hold exactly; store the ids as text or whole numbers",
    )
    return "if(isnan(cell), NULL, if(cell = floor(cell), cell::BIGINT::VARCHAR, cell::VARCHAR))"
