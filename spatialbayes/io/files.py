"""A local file as bytes or text, within the size limit."""

import codecs
import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from spatialbayes.errors import InputError

PathLike = str | os.PathLike[str]

MOST_BYTES = 500_000_000
MOST_BOUNDARY_BYTES = 2_000_000_000
# A few place names fit rare code pages as well as their own, so only those that offices save in are candidates.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258", "cp874"),
    *("gb18030", "big5", "cp932", "cp949", "euc-jp", "iso8859-2", "koi8-r", "cp866", "cp850", "mac-roman"),
)
_NON_ASCII_WORD = re.compile(r"[^\x00-\x7f]\w{0,12}")


def local_file(path: PathLike) -> Path:
    """Give the path of an existing file. Addresses are refused, so that reading never reaches the network."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{path} is a folder. Name a file inside it.")
    if not file.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder; only local files are read.")
    return file


def require_size(path: Path, size: int, most: int) -> None:
    """Refuse contents of more than `most` bytes."""
    if size > most:
        raise InputError(
            f"{path.name} holds more than the limit of {most / 1e6:,g} MB, once any compression is undone. "
            "Keep only the part that the study needs."
        )


@contextmanager
def readable(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an `InputError`."""
    errors = (OSError, EOFError, zlib.error, zipfile.BadZipFile, *errors)
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(
            f"Cannot read {path.name} as {kind}: {str(error).strip().rstrip('.')}. "
            "Check that the file is whole and of that kind, or save it again."
        ) from error


def read_bytes(path: Path) -> bytes:
    """Read a whole file, undoing gzip."""
    require_size(path, path.stat().st_size, MOST_BYTES)
    with readable(path, "a file"), path.open("rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            return file.read()
        # A first pass that keeps nothing refuses an oversized file without holding it in memory.
        size, stream = 0, gzip.GzipFile(fileobj=file)
        while block := stream.read(1 << 20):
            size += len(block)
            require_size(path, size, MOST_BYTES)
        stream.seek(0)
        return stream.read()


def open_zip(path: Path, source: Path | BinaryIO, most: int) -> zipfile.ZipFile:
    """Open an archive whose contents are within the limit."""
    archive = zipfile.ZipFile(source)
    try:
        require_size(path, sum(member.file_size for member in archive.infolist()), most)
    except InputError:
        archive.close()
        raise
    return archive


def require_encoding(encoding: str) -> str:
    """Give Python's name for an encoding."""
    try:
        "a".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Common ones are 'utf-8', 'cp1252' and 'gbk'.") from None
    return codecs.lookup(encoding).name


def decode(data: bytes, path: Path, encoding: str | None, notes: list[str]) -> str:
    """Turn bytes into text, noting any encoding that had to be guessed."""
    import chardet

    chosen = encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if chosen is None:
        raise InputError(f"{path.name} is not text, nor another kind of file that is read here. Save it as CSV.")
    chosen = require_encoding(chosen)
    try:
        text = data.decode(chosen)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path.name} is not {chosen} text (line {line:,}). Name its encoding with encoding=."
        ) from None
    if encoding is None and not chosen.startswith("utf") and not text.isascii():
        start = next(_NON_ASCII_WORD.finditer(text))
        example = text[max(start.start() - 8, 0) : start.end()].splitlines()[-1]
        notes.append(
            f"Read {path.name} as {chosen} text, as in {example!r}. If that looks wrong, name its encoding with "
            "encoding=, such as 'cp1252' or 'gbk'."
        )
    return text.removeprefix("\ufeff")


def as_text(data: bytes, path: Path, encoding: str | None, notes: list[str]) -> str:
    """Decode a text file, with plain line ends and none of the padding that old exports leave."""
    text = decode(data, path, encoding, notes).replace("\x00", "").removesuffix("\x1a")
    if "\r" in text:
        # A CRLF written through a Windows text stream gains a second CR.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise InputError(f"{path.name} is empty. Export it again.")
    return text
