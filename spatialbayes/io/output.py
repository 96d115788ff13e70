"""Writing results so that a failure loses nothing, no input is overwritten, and text stays text."""

import os
import re
import secrets
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from spatialbayes.errors import InputError, listing, require_choice
from spatialbayes.io.columns import name_key
from spatialbayes.io.files import PathLike

# Apostrophes already in front count too, so that removing one on reading always restores the text.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield an unused name beside `path`, with its suffix; the file written there replaces `path` on success.

    >>> with tempfile.TemporaryDirectory() as folder, atomic_path(f"{folder}/notes.txt") as draft:
    ...     draft.write_text("done")
    4
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
    draft = target.with_name(f".draft-{secrets.token_hex(8)}{target.suffix}")
    with _explained(path):
        try:
            yield draft
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def refuse_overwrite(targets: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    """Refuse targets that are one of the inputs, under any name or link.

    >>> refuse_overwrite(["results/risk.csv"], ["cases.csv", None])
    """
    sources = _existing(inputs)
    clashes = [target for target in _existing(targets) if any(map(target.samefile, sources))]
    if clashes:
        raise InputError(f"The results would overwrite the input {listing(clashes)}. Choose another place for them.")


@contextmanager
def staged_folder(out: PathLike, *, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `out`, all or none, when the block succeeds.

    >>> with tempfile.TemporaryDirectory() as out, staged_folder(out, inputs=["cases.csv"]) as folder:
    ...     write_table(pd.DataFrame({"risk": [1.2]}), folder / "risk.csv")
    """
    out = Path(out).expanduser().resolve()
    # A rename is atomic only within one file system, and `out` itself should not appear unless the block succeeds.
    nearest = next(folder for folder in (out, *out.parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"The results need a folder, but {nearest} is a file. Choose another place for them.")
    with _explained(out):
        scratch = tempfile.TemporaryDirectory(prefix=".draft-", dir=nearest)
    with scratch:
        new, old = Path(scratch.name, "new"), Path(scratch.name, "old")
        new.mkdir()
        old.mkdir()
        yield new
        moves = {file: out / file.relative_to(new) for file in sorted(new.rglob("*")) if file.is_file()}
        refuse_overwrite(moves.values(), inputs)
        with _explained(out):
            _move_all(moves, old)


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a frame as CSV, without its geometry, or as a GeoPackage, according to the suffix.

    The index is written unless it is only row numbers or repeats a column. In a CSV, text that a spreadsheet would run
    as a formula gets an apostrophe in front, which `read_table` removes.

    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(pd.DataFrame({"code": ["01001"], "risk": [1.2]}), f"{folder}/risk.csv")
    """
    suffix = Path(path).suffix.lower()
    require_choice("The suffix of a table's file", suffix, [".csv", ".gpkg"])
    frame = _with_labels(frame)
    with atomic_path(path) as draft:
        if suffix == ".csv":
            _write_csv(frame, draft)
        else:
            _write_geopackage(frame, draft, layer=Path(path).stem)


def guard_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run.

    >>> [guard_text(text) for text in ["=1+1", "-3.5", "1-9"]]
    ["'=1+1", '-3.5', '1-9']
    """
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def unguard_text(text: str) -> str:
    """Undo `guard_text`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (PermissionError, IsADirectoryError, FileExistsError) as error:
        raise InputError(
            f"Cannot write {error.filename2 or path}: {error.strerror}. "
            "Close it if another program has it open, or choose another place."
        ) from error


def _existing(paths: Iterable[PathLike | None]) -> list[Path]:
    return [file for path in paths if path is not None and (file := Path(path).expanduser()).exists()]


def _move_all(moves: dict[Path, Path], spare: Path) -> None:
    """Put earlier results back if any move fails, as one does on Windows while a spreadsheet holds the file."""
    with ExitStack() as undo:
        for number, (file, target) in enumerate(moves.items()):
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_file():
                undo.callback(os.replace, target.replace(spare / str(number)), target)
            undo.callback(os.remove, file.replace(target))
        undo.pop_all()


def _with_labels(frame: pd.DataFrame) -> pd.DataFrame:
    index = frame.index
    if index.names == [None]:
        labels = index.tolist()
        redundant = index.dtype.kind in "iu" or any(column.tolist() == labels for _, column in frame.items())
        return frame.reset_index(drop=redundant)
    return frame.reset_index([name for name in index.names if name not in frame.columns]).reset_index(drop=True)


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    table = pd.DataFrame(frame.loc[:, [dtype.name != "geometry" for dtype in frame.dtypes]])
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufmM":
            table.isetitem(position, table.iloc[:, position].astype(object).map(guard_text))
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    table.rename(columns=guard_text).to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _write_geopackage(frame: pd.DataFrame, path: Path, layer: str) -> None:
    import pyogrio

    names = pd.Index([name_key(column) for column in frame.columns])
    if not names.is_unique:
        raise InputError(
            "A GeoPackage cannot hold columns whose names differ only in case: "
            f"{listing(frame.columns[names.duplicated(keep=False)])}. Rename one of them."
        )
    # GDAL would otherwise take a column called fid as its own row key, and reorder or refuse the rows.
    options = {"FID": "gpkg_row"} if "fid" in names else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.write_dataframe(frame, path, layer=layer, driver="GPKG", layer_options=options)
