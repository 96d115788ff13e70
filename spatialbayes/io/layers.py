"""Shapefiles, GeoPackages and GeoJSON through GDAL, which only ever sees a private copy."""

from __future__ import annotations

import codecs
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import pandas as pd

from spatialbayes.errors import InputError, listing
from spatialbayes.io import files
from spatialbayes.io.columns import name_key

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
# GDAL picks a driver by contents, and some drivers follow links to other files and servers.
_SIGNATURES = {".shp": b"\x00\x00\x27\x0a", ".gpkg": b"SQLite format 3"}
# Byte 29 of a .dbf names its code page, but programs write these (none, or Western) whatever the text is.
_UNINFORMATIVE_CODE_PAGES = (b"\x00", b"\x03", b"\x57")


def read_layer(path: Path, layer: str | None, id: str | None, encoding: str | None, notes: list[str]) -> GeoDataFrame:
    """Read a shapefile (named by any of its parts), a GeoPackage, or a zip archive of either."""
    with _scratch(path, "boundaries") as folder:
        if path.suffix.lower() == ".zip":
            copy, layer = _unzip(path, layer, folder)
        elif path.suffix.lower() == ".gpkg":
            # Edits that a GIS has not yet folded into the file are in its write-ahead log.
            copy = _copy(path, [".gpkg", ".gpkg-wal"], folder)
        else:
            copy = _copy(path, SHAPEFILE_PARTS, folder)
        _require_signature(copy, path)
        if copy.suffix == ".gpkg":
            return _read_geopackage(copy, path, layer, id)
        if not copy.with_suffix(".dbf").exists():
            raise InputError(f"{path.name} has no .dbf file, which holds the ids. Keep a shapefile's parts together.")
        with _restoring_index(not copy.with_suffix(".shx").exists()):
            return _read_attributes(copy, path, encoding, notes)


def read_geojson(text: str, path: Path) -> GeoDataFrame:
    """Read GeoJSON that has been decoded already."""
    import pyogrio

    with _scratch(path, "GeoJSON") as folder:
        copy = folder / "layer.geojson"
        copy.write_text(text, encoding="utf-8")
        # GDAL would read a code such as 2001-01-01 as a date.
        frame = pyogrio.read_dataframe(f"GeoJSON:{copy}", DATE_AS_STRING="YES")
    # GDAL passes over a feature whose type is misspelled, without a word.
    if text.count('"geometry"') > len(frame) and (listed := _count_features(text, path)) > len(frame):
        raise InputError(
            f"{path.name} lists {listed:,} features, but only {len(frame):,} are valid GeoJSON. "
            'Check that each has "type": "Feature".'
        )
    return frame


def _count_features(text: str, path: Path) -> int:
    with files.readable(path, "GeoJSON", ValueError):
        # Keeping only each object's features spares holding every coordinate in memory.
        return len(json.loads(text, object_hook=lambda item: item.get("features")) or [])


def read_dbf(path: Path, encoding: str | None, notes: list[str]) -> pd.DataFrame:
    """Read a dBASE table on its own."""
    with _scratch(path, "a dBASE table") as folder:
        return _read_attributes(_copy(path, [".dbf", ".cpg"], folder), path, encoding, notes)


@contextmanager
def _scratch(path: Path, kind: str) -> Iterator[Path]:
    from pyogrio.errors import DataLayerError, DataSourceError
    from shapely.errors import GEOSException

    errors = (DataLayerError, DataSourceError, GEOSException, RuntimeError)
    with tempfile.TemporaryDirectory() as folder, files.readable(path, kind, *errors):
        try:
            yield Path(folder)
        except UnicodeDecodeError as error:
            raise InputError(f"The text in {path.name} is not {error.encoding}. Name it with encoding=.") from None


def _copy(path: Path, suffixes: Sequence[str], folder: Path) -> Path:
    """Copy a file's parts under one plain name, whatever the case of their suffixes, and give the first."""
    parts = [part for part in path.parent.iterdir() if part.stem == path.stem and part.suffix.lower() in suffixes]
    files.require_size(path, sum(part.stat().st_size for part in parts), files.MOST_BOUNDARY_BYTES)
    for part in parts:
        shutil.copyfile(part, folder / f"layer{part.suffix.lower()}")
    return folder / f"layer{suffixes[0]}"


def _unzip(path: Path, layer: str | None, folder: Path) -> tuple[Path, str | None]:
    """Give the chosen file, and the layer that is still to be chosen within it."""
    with files.open_zip(path, path, files.MOST_BOUNDARY_BYTES) as archive:
        # macOS adds a hidden twin of every file.
        members = {PurePosixPath(name): name for name in archive.namelist() if "/._" not in f"/{name}"}
        sources = {str(member.with_suffix("")): member for member in members if member.suffix.lower() in _SIGNATURES}
        if not sources:
            raise InputError(f"{path.name} holds no shapefile or GeoPackage, but {listing(members, 5)}. Unzip it.")
        chosen = sources[_choose_layer(list(sources), layer if len(sources) > 1 else None, path)]
        for member, name in members.items():
            suffix = member.suffix.lower()
            if suffix in (*SHAPEFILE_PARTS, ".gpkg") and member.with_suffix("") == chosen.with_suffix(""):
                with archive.open(name) as source, (folder / f"layer{suffix}").open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    if len(sources) == 1 and chosen.suffix.lower() == ".shp":
        _choose_layer(list(sources), layer, path)
    return folder / f"layer{chosen.suffix.lower()}", layer if len(sources) == 1 else None


def _choose_layer(names: list[str], layer: str | None, path: Path) -> str:
    found = [n for n in names if layer is None or name_key(layer) in (name_key(n), name_key(n.rpartition("/")[2]))]
    if len(found) != 1:
        problem = f"has {len(names)} layers of shapes" if layer is None else f"has no single layer {layer!r}"
        raise InputError(f"{path.name} {problem}. Choose one with layer=: {listing(map(repr, names), 30)}.")
    return found[0]


def _require_signature(copy: Path, path: Path) -> None:
    if not copy.exists():
        raise InputError(f"{path.name} has no .shp file, which holds the shapes. Keep a shapefile's parts together.")
    with copy.open("rb") as file:
        if not file.read(16).startswith(_SIGNATURES[copy.suffix]):
            raise InputError(f"{path.name} does not hold a real {copy.suffix} file. Download or save it again.")


def _read_geopackage(copy: Path, path: Path, layer: str | None, id: str | None) -> GeoDataFrame:
    import pyogrio

    layer = _choose_layer([name for name, shape in pyogrio.list_layers(copy) if shape], layer, path)
    # GDAL does not list the table's key among its columns, though it may be the id.
    key = pyogrio.read_info(copy, layer=layer)["fid_column"]
    is_id = id is not None and name_key(id) == name_key(key)
    frame = pyogrio.read_dataframe(copy, layer=layer, fid_as_index=is_id)
    return frame.reset_index(names=key) if is_id else frame


@contextmanager
def _restoring_index(missing: bool) -> Iterator[None]:
    """Let GDAL rebuild a missing .shx, beside the copy."""
    import pyogrio

    before = pyogrio.get_gdal_config_option("SHAPE_RESTORE_SHX")
    pyogrio.set_gdal_config_options({"SHAPE_RESTORE_SHX": missing})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({"SHAPE_RESTORE_SHX": before})


def _read_attributes(copy: Path, path: Path, encoding: str | None, notes: list[str]) -> Any:
    import pyogrio

    with copy.with_suffix(".dbf").open("rb") as file:
        header = file.read(32)
    _require_whole(copy, header, path)
    encoding = encoding or _declared_encoding(copy.with_suffix(".cpg"))
    copy.with_suffix(".cpg").unlink(missing_ok=True)
    if encoding is None and header[29:30] not in _UNINFORMATIVE_CODE_PAGES:
        return pyogrio.read_dataframe(copy)
    # Latin-1 keeps every byte, so that the text alone, without the numbers and padding, can be decoded in one go.
    frame = pyogrio.read_dataframe(copy, encoding="ISO-8859-1")
    columns = frame.select_dtypes(["object", "str"]).columns
    texts = [*frame.columns, *(text for column in columns for text in frame[column].dropna().unique())]
    raw = [text for text in dict.fromkeys(texts) if isinstance(text, str) and not text.isascii()]
    if raw:
        decoded = dict(zip(raw, _decode_all(raw, path, encoding, notes), strict=True))
        for column in columns:
            frame[column] = frame[column].map(lambda text: decoded.get(text, text))
        frame = frame.rename(columns=decoded)
    return frame


def _declared_encoding(declaration: Path) -> str | None:
    """Read a .cpg file. GDAL would take one that is empty, or says "System" or "65001", as Latin-1."""
    if not declaration.exists():
        return None
    name = re.sub(r"^(?:ANSI|OEM) ", "", declaration.read_text("ascii", errors="ignore").strip(" \r\n\0").upper())
    name = re.sub(r"^8859-?", "ISO8859-", name)
    try:
        return files.require_encoding(f"cp{name}" if name.isdecimal() else name)
    except ValueError:
        return None


def _decode_all(raw: list[str], path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    cells = [text.replace("\n", " ").encode("latin-1") for text in raw]
    if encoding is None:
        return files.decode(b"\n".join(cells), path, None, notes).split("\n")
    # A field's width can cut its last character in half, which an incremental decoder leaves off.
    decoder = codecs.getincrementaldecoder(files.require_encoding(encoding))
    return [decoder().decode(cell) for cell in cells]


def _require_whole(copy: Path, header: bytes, path: Path) -> None:
    """GDAL reads as many records as it can find, and pairs shapes with attributes by position."""
    records, start, length = (int.from_bytes(header[a:b], "little") for a, b in [(4, 8), (8, 10), (10, 12)])
    if len(header) < 32 or start < 32 or copy.with_suffix(".dbf").stat().st_size < start + records * length:
        raise InputError(f"The .dbf file of {path.name} is damaged or cut short. Download or save it again.")
    index = copy.with_suffix(".shx")
    if index.exists() and (shapes := (index.stat().st_size - 100) // 8) != records:
        raise InputError(
            f"{path.name} has {shapes:,} shapes but {records:,} rows in its .dbf, so they cannot be paired. "
            "Use the parts of one shapefile, as they were saved."
        )
