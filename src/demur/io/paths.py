"""Files, folders and patterns, on this machine or behind a URL."""

import glob
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Hashable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path, PurePath
from typing import IO, Any

from demur.base.atomic import FilePath, replacing
from demur.base.errors import InputError, warn
from demur.base.text import some

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    ".json": "json",
    **dict.fromkeys((".npy", ".npz"), "numpy"),
}
# Settings and caches lie beside tables in these formats, so each gives way to those before it.
GIVING_WAY = "arrow", "json", "numpy"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
DAMAGE = OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError
STANDARD = "-"  # input or output
SIDECAR = ".demur.json"
DASK = 'the dask extra: pip install ".[dask]" in the folder of demur\'s source'
# Hidden files, markers such as _SUCCESS, and Excel's locks.
NOT_DATA = (".", "_", "~$")
# Tables whose folders keep deleted and replaced rows, each with a file that gives it away.
VERSIONED = {
    "_delta_log/*.json": "Delta Lake",
    "metadata/snap-*.avro": "Iceberg",
    ".hoodie/hoodie.properties": "Hudi",
}


def is_url(path: FilePath) -> bool:
    return "://" in os.fspath(path)


def is_standard(path: object) -> bool:
    return isinstance(path, str) and path == STANDARD


def wrote(output: str) -> str:
    """Return a summary's words for where a table went."""
    return f"Wrote {'to standard output' if is_standard(output) else output}"


def is_pipe(path: FilePath) -> bool:
    """Tell standard input, a named pipe, or what a shell gives for <(command)."""
    name = os.fspath(path)
    return is_standard(path) or name.startswith(("/dev/stdin", "/dev/fd/")) or Path(name).is_fifo()


def absolute(path: str) -> str:
    return path if is_url(path) else str(Path(path).absolute())


def remote(url: str) -> Any:
    """Return the fsspec file system of a URL."""
    try:
        return import_module("fsspec").url_to_fs(url)[0]
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot reach {url}: {error}.", f"URLs need {DASK}.") from None


def extension(path: FilePath) -> str:
    """Return the extension that names the format: ".csv" of "A.CSV.gz"."""
    name = PurePath(os.fspath(path).lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


def compression(path: FilePath) -> Any:
    """Return the module that packs and unpacks this file, or None."""
    module = COMPRESSIONS.get(PurePath(path).suffix.lower())
    return module and import_module(module)


def open_bytes(path: str) -> IO[bytes]:
    if is_url(path):
        return io.BufferedReader(remote(path).open(path, "rb", block_size=1 << 23))
    return Path(path).open("rb")


def stamp(path: str) -> tuple[int, Hashable]:
    """Return a file's size, and something that changes whenever the file does."""
    if is_url(path):
        system = remote(path)
        system.invalidate_cache()
        return system.size(path), system.ukey(path)
    status = os.stat(path)  # noqa: PTH116 (a Path costs more, and files may be thousands)
    return status.st_size, (status.st_mtime_ns, status.st_ctime_ns)


def expand(path: FilePath) -> list[str]:
    """Return the files that a name, a folder or a pattern stands for, in order of name."""
    name = os.fspath(path)
    if is_url(name):
        system = remote(name)
        if system.isfile(name):
            return [name]
        is_folder = system.isdir(name)
        matches = system.find(name) if is_folder else system.glob(name)
        # A file system's own names lack the host and the account, so each keeps the URL's start.
        start = name.rstrip("/") + "/" if is_folder else re.sub(r"[^/]*([*?[].*)?$", "", name)
        root = system._strip_protocol(start)
        below = (match.removeprefix(root).lstrip("/") for match in matches)
        found = {start + path: path for path in below}
    else:
        place = Path(name).expanduser()
        if place.is_file():  # also "b[1].csv", which is no pattern
            return [str(place)]
        if place.exists() and not place.is_dir():
            raise InputError(f"{name} is a pipe or a device, not a file.")
        pattern = f"{glob.escape(str(place))}/**" if place.is_dir() else str(place)
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (Path.glob takes no root)
        found = {
            match: os.path.relpath(match, place) if place.is_dir() else Path(match).name
            for match in matches
            if Path(match).is_file()
        }
    if not found:
        raise InputError(f"Cannot find any file at {name}.")
    return _tables_among(found, name)


def _tables_among(found: dict[str, str], name: str) -> list[str]:
    files = [
        file
        for file, below in sorted(found.items())
        if not any(map(_is_not_data, PurePath(below).parts))
    ]
    kinds = {file: FORMATS.get(extension(file)) for file in files}
    present = {kind for kind in kinds.values() if kind}
    if not present:
        raise InputError(f"{name} holds no CSV, TSV, Parquet, JSON, Excel, Arrow or NumPy file.")
    taken = present - {*GIVING_WAY} or {min(present, key=GIVING_WAY.index)}
    tables = [file for file in files if kinds[file] in taken]
    if len(tables) < len(files):
        hint = " To read such a file too, name it." if present - taken else ""
        warn(f"Left out of {name}, as not a table: {some(sorted({*files} - {*tables}))}.{hint}")
    return tables


def _is_not_data(name: str) -> bool:
    if name.endswith(SIDECAR):
        return True
    return name.startswith(NOT_DATA) and not re.fullmatch(r"_\w+=[^.]*", name)  # as _day=3


def refuse_versioned(files: list[str]) -> None:
    """Refuse files of a table in which only a log says which rows are current."""
    folders = set()
    for file in map(absolute, files):
        ends = re.finditer(r"(?<=[^:/\\])[/\\]", file)
        folders |= {file[: end.start()] for end in ends}
    for folder in sorted(folders):
        if "=" in PurePath(folder).name:  # a partition, of which there may be thousands
            continue
        find = remote(folder).glob if is_url(folder) else glob.glob
        for marker, kind in VERSIONED.items():
            with suppress(OSError):  # a folder above may be closed to this user
                if find(f"{glob.escape(folder)}/{marker}"):
                    raise InputError(
                        f"{folder} is a {kind} table, whose files hold its deleted rows too.",
                        "Export its current rows, or in Python pass them as a frame.",
                    )


def identity(path: FilePath) -> Hashable:
    """Return what every name of one file shares, through links too."""
    if is_url(path):
        return os.fspath(path)
    if not (place := Path(path).expanduser()).exists():
        return place.resolve()
    status = place.stat()
    return status.st_dev, status.st_ino


def is_file(path: FilePath) -> bool:
    if is_standard(path):
        return False
    name = os.fspath(path)
    return bool(remote(name).isfile(name)) if is_url(name) else Path(name).expanduser().is_file()


def check_writable(output: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse now what would otherwise fail after a long pass, or destroy an input."""
    if is_standard(output):
        return
    if identity(output) in map(identity, inputs):
        raise InputError(f"The output {output} is also an input.", "Choose another name.")
    if not is_url(output) and not (folder := Path(output).expanduser().parent).is_dir():
        raise InputError(f"Cannot write {output}: the folder {folder} does not exist.")


@contextmanager
def local_copy(path: FilePath) -> Iterator[Path]:
    if not is_url(path):
        yield Path(path).expanduser()
        return
    with tempfile.TemporaryDirectory() as folder:
        remote(str(path)).get_file(path, copy := str(Path(folder, PurePath(path).name)))
        yield Path(copy)


@contextmanager
def drafting(path: FilePath) -> Iterator[Path]:
    """Yield a local file, which appears whole at a path or URL if the block ends well."""
    try:
        if is_url(path) or is_standard(path):
            with tempfile.TemporaryDirectory() as folder:
                yield (draft := Path(folder, "draft"))
                if is_standard(path):
                    _print(draft)
                else:
                    remote(str(path)).put_file(str(draft), path)
        else:
            with replacing(Path(path).expanduser()) as draft:
                yield draft
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error


def _print(file: Path) -> None:
    try:
        sys.stdout.flush()
        with file.open("rb") as text:
            shutil.copyfileobj(text, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # the reader has all that it wants, and Python flushes again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
