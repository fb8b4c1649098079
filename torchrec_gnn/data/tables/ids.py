"""A column of ids as a vocabulary. The checks read each distinct id once, not each row."""

from torchrec_gnn.data.splits import first_of_each
from torchrec_gnn.data.tables.table import Table
from torchrec_gnn.data.vocabulary import Vocabulary

MAX_ID_LENGTH = 1000
EXACT_WHOLE_NUMBERS = {"FLOAT": 2**24, "DOUBLE": 2**53}
TRIMMED = "trim(id, ' \t\xa0')"


def number_ids(table: Table, column: str, trim: bool | None) -> Vocabulary:
    """Makes the table `COLUMN_ids`, which leads from a `cell` to its `position`.

    An empty cell is not in it. For `trim`, see `LogSettings`.
    """
    db, found = table.db, f"{column}_found"
    cells = f"SELECT DISTINCT {column} AS cell FROM rows"
    db.execute(
        f"CREATE TABLE {found} AS SELECT cell, {_as_text(table, column)} AS id FROM ({cells})"
    )
    # As part of the query above, this would be run on every row.
    db.execute(f"DELETE FROM {found} WHERE coalesce({TRIMMED}, '') = ''")

    def refuse_id(condition: str, problem: str) -> None:
        if table.value(f"SELECT count(*) FROM {found} WHERE {condition}"):
            cells = f"SELECT cell FROM {found} WHERE {condition}"
            table.refuse_where(f"{column} IN ({cells})", column, problem)

    refuse_id("contains(id, '\n')", "has a line break in it. Is a quote not closed?")
    refuse_id(f"length(id) > {MAX_ID_LENGTH}", f"is over the limit of {MAX_ID_LENGTH:,} characters")
    padded = f"id != {TRIMMED}"
    if count := table.value(f"SELECT count(*) FROM {found} WHERE {padded}"):
        is_layout = rf"bool_and({padded}) OR bool_and(regexp_full_match({TRIMMED}, '\d+'))"
        if trim or (trim is None and table.value(f"SELECT {is_layout} FROM {found}")):
            db.execute(f"UPDATE {found} SET id = {TRIMMED}")
            table.notes.append(f"Trimmed the spaces around {count:,} {column.rstrip('_')} ids.")
        elif trim is None:
            twins = f"SELECT {TRIMMED} FROM {found} GROUP BY ALL HAVING count(*) > 1"
            refuse_id(
                f"{padded} AND {TRIMMED} IN ({twins})",
                "differs from another only by spaces. "
                "Set dataset.trim=true to merge such ids, or false to keep them apart",
            )
    _note_oddities(table, found, column.rstrip("_"))
    # The order of `Vocabulary.collect`.
    db.execute(
        f"""CREATE TABLE {column}_ids AS
        SELECT cell, id, (dense_rank() OVER (ORDER BY length(id), id) - 1)::INTEGER AS position
        FROM {found}"""
    )
    ids = db.execute(f"SELECT id FROM {column}_ids ORDER BY position").fetchnumpy()["id"]
    return Vocabulary(ids[first_of_each(ids)].tolist())


def _note_oddities(table: Table, found: str, side: str) -> None:
    """They stay ids, exactly as given, but may be damage that the user should hear of."""
    odd = rf"{found} WHERE NOT regexp_full_match(id, '-?\d+')"
    if not (count := table.value(f"SELECT count(*) FROM {odd}")):
        return
    if 2 * count < table.value(f"SELECT count(*) FROM {found}"):
        example = table.value(f"SELECT min(id) FROM {odd}")[:60]
        table.notes.append(
            f"Most {side} ids are whole numbers, but not {count:,} such as {example!r}."
        )
    if count := table.value(rf"SELECT count(*) FROM {odd} AND id SIMILAR TO '\d[.,]\d+E\+\d+'"):
        table.notes.append(
            f"{count:,} {side} ids are in scientific notation. If a spreadsheet rounded them, "
            "different ones have become one."
        )


def _as_text(table: Table, column: str) -> str:
    kind = table.type_of(column)
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        table.refuse_where(f"{column} IS NOT NULL", column, "is not one id; give each pair a row")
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
