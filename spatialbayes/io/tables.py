"""Table files, as people save them, to a frame of numbers and text."""

import io
from pathlib import Path

import pandas as pd

from spatialbayes.errors import InputError, listing, notify, require_choice
from spatialbayes.io import files
from spatialbayes.io.bugs import bugs_table, is_bugs_list
from spatialbayes.io.columns import find_column
from spatialbayes.io.delimited import delimited_grid
from spatialbayes.io.files import PathLike
from spatialbayes.io.grids import Grid, column_names, make_grid, require_cells
from spatialbayes.io.ids import id_texts
from spatialbayes.io.layers import read_dbf
from spatialbayes.io.margins import drop_final_total, drop_margins, question_kept_totals, wonder_omissions
from spatialbayes.io.numerals import convert_columns
from spatialbayes.io.workbooks import is_workbook, workbook_grid


def read_table(
    path: PathLike,
    *,
    id: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
) -> pd.DataFrame:
    """Read a table from CSV or TSV (gzipped or not), Excel, Parquet, DBF, a CDC WONDER export or a BUGS data list.

    Numbers come back as numbers. The id, codes with leading zeros, and counts mixed with markers such as "<5" come
    back as text. Titles, totals and footnotes are left out with a notice, which is also kept in ``attrs["notes"]``.

    Parameters
    ----------
    id
        The column of area ids, in any case; the result spells it as given here. It also marks the row of names.
    sheet
        A sheet's name, or its position from 0. Needed when several sheets could be the table.
    encoding, delimiter
        Detected unless given.
    decimal
        ``"."`` or ``","``. Needed only when nothing in the file shows whether 1.234 is about one or about a thousand.

    Examples
    --------
    >>> deaths = read_table("wonder.txt", id="County Code")  # doctest: +SKIP
    >>> people = read_table("population.xls", id="Code", sheet="MYE2 - Persons")  # doctest: +SKIP
    """
    require_choice("decimal", decimal, [None, ".", ","])
    require_choice("delimiter", delimiter, [None, ",", ";", "\t", "|", " ", ":"])
    file = files.local_file(path)
    notes: list[str] = []
    grid = _read_grid(file, id, sheet, encoding, decimal, delimiter, notes)
    body = grid.body.set_axis(column_names(grid.header, grid.body.shape[1]), axis=1)
    if id is not None:
        body = body.rename(columns={find_column(body, id): id})
    body, footer = drop_margins(body, id, notes) if len(body) else (body, "")
    if body.empty:
        raise InputError(f"{file.name} has column names but no rows of data. Export it again.")
    body = _check_widths(body, grid, file, notes)
    if len(body) < len(grid.body):
        # Text from rows that were left out must not decide what a column is.
        body = body.apply(_without_unused)
    table = drop_final_total(_convert(body, id, decimal, grid.decimal, notes), id, notes)
    question_kept_totals(body.iloc[: len(table)], notes)
    if id is not None:
        _require_ids(table[id], file)
    table = table.reset_index(drop=True)
    table.attrs = {**wonder_omissions(footer, notes), "notes": notes, **({"id": id} if id else {})}
    for note in notes:
        notify(note)
    return table


def _read_grid(
    file: Path,
    id: str | None,
    sheet: str | int | None,
    encoding: str | None,
    decimal: str | None,
    delimiter: str | None,
    notes: list[str],
) -> Grid:
    data = files.read_bytes(file)
    if is_workbook(data):
        return workbook_grid(data, file, id, sheet, notes)
    if sheet is not None:
        raise InputError(f"{file.name} is not a spreadsheet, so it has no sheet {sheet!r}. Leave out sheet=.")
    if file.suffix.lower() == ".dbf":
        frame = read_dbf(file, encoding, notes)
    elif data.startswith(b"PAR1") and (data.endswith(b"PAR1") or file.suffix.lower() == ".parquet"):
        frame = _read_parquet(data, file)
    elif is_bugs_list(text := files.as_text(data, file, encoding, notes)):
        frame = bugs_table(text, file, id or "id", notes)
    else:
        return delimited_grid(text, file, id, delimiter, decimal, notes)
    return make_grid(frame.columns.tolist(), frame, first_row=1, decimal=".")


def _read_parquet(data: bytes, file: Path) -> pd.DataFrame:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError("Reading Parquet needs pyarrow: pip install 'spatialbayes[parquet]'.") from None

    with files.readable(file, "Parquet", pyarrow.ArrowException):
        source = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        about = source.metadata
        require_cells(file, about.num_rows, about.num_columns)
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        files.require_size(file, size, files.MOST_BYTES)
        # Lists and raw bytes, such as GeoParquet's shapes, are not cells; pandas' row numbers are not data.
        names = [
            field.name
            for field in source.schema_arrow
            if not field.type.num_fields
            and "binary" not in str(field.type)
            and not (field.name.startswith("__index_level_") and pyarrow.types.is_integer(field.type))
        ]
        return source.read(names).to_pandas(ignore_metadata=True)


def _check_widths(body: pd.DataFrame, grid: Grid, file: Path, notes: list[str]) -> pd.DataFrame:
    """Refuse values beyond the header, question rows that stop short of it, and drop empty unnamed columns."""
    named = {place for place, name in enumerate(grid.header) if name}
    beyond = body.iloc[:, len(grid.header) :].notna().any(axis=1)
    if beyond.any():
        raise InputError(
            f"In {file.name}, rows {listing(body.index[beyond])} have more fields than the {len(grid.header)} column "
            "names, so their values may be in the wrong columns. Put quotes round values that contain the delimiter, "
            "name every column, or say which character separates fields with delimiter=."
        )
    unnamed = body.iloc[:, max(named) + 1 :].notna().any(axis=1)
    if unnamed.any():
        notes.append(
            f"Rows {listing(body.index[unnamed])} of {file.name} have values after the last named column. "
            "Check that no value has slipped into the wrong column."
        )
    if grid.fields is not None:
        short = body.index.intersection(grid.body.index[grid.fields[: len(grid.body)] <= max(named)])
        if len(short):
            notes.append(
                f"Rows {listing(short)} of {file.name} have fewer fields than there are columns, and the last columns "
                "were taken as blank. Check that no value has slipped into the wrong column."
            )
    return body.iloc[:, [p for p in range(body.shape[1]) if p in named or body.iloc[:, p].notna().any()]]


def _convert(
    body: pd.DataFrame, id: str | None, decimal: str | None, usual: str | None, notes: list[str]
) -> pd.DataFrame:
    if id is None:
        return convert_columns(body, decimal, usual, notes)
    table = convert_columns(body.drop(columns=id), decimal, usual, notes)
    table.insert(body.columns.get_loc(id), id, id_texts(body[id]).array)
    return table


def _without_unused(column: pd.Series) -> pd.Series:
    if column.dtype != "category":
        return column
    # remove_unused_categories sorts the whole column; this only hashes it.
    used = pd.unique(column.cat.codes.to_numpy())
    return column.cat.set_categories(column.cat.categories[used[used >= 0]])


def _require_ids(ids: pd.Series, file: Path) -> None:
    blank = ids == ""
    if blank.any():
        raise InputError(
            f"Every row of data needs an id, but {ids.name!r} is blank in rows {listing(ids.index[blank])} of "
            f"{file.name}. Fill them in (a merged cell fills only its first row), or delete those rows."
        )
