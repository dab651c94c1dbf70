"""Finding the data, and loading it as lines of text or as a DataFrame."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from popmodel.data.lines import Lines
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Diagnostic, InputError, Span

Data: TypeAlias = Path | str | pd.DataFrame | None


@dataclass(frozen=True)
class Loaded:
    name: str
    digest: str
    content: Lines | pd.DataFrame
    grid: bool = False  # The DataFrame is a worksheet, with its header somewhere among its rows.


def load(spec: DataSpec, folder: Path | None, data: Data) -> Loaded:
    if isinstance(data, pd.DataFrame):
        frame = _unindexed(data)
        return Loaded("DataFrame", _frame_digest(frame), frame)
    if data is not None:
        return _load_file(Path(data), str(data), str(data))
    if spec.path is None:
        raise InputError(Diagnostic("$DATA", "the model names no data file", "add $DATA file.csv"))
    path = (folder or Path()) / spec.path.replace("\\", "/")
    return _load_file(path, spec.path, spec.span or spec.path)


def _load_file(path: Path, name: str, where: Span | str) -> Loaded:
    try:
        raw = path.read_bytes()
    except (OSError, ValueError) as error:
        message = f"cannot read the data file: {getattr(error, 'strerror', error)}"
        raise InputError(Diagnostic(where, message, f"looked for {path.absolute()}")) from None
    digest, suffix = hashlib.sha256(raw).hexdigest(), path.suffix.lower()
    if suffix not in _FORMATS:
        return Loaded(name, digest, _lines(raw, name))
    kind, engine, reader = _FORMATS[suffix]
    try:
        return Loaded(name, digest, _unindexed(reader(io.BytesIO(raw))), reader is _worksheet)
    except ImportError:
        message = f"reading {kind} files needs the package {engine}"
        hint = f"run `pip install {engine}`, or save the data as CSV"
    except Exception as error:  # Each engine has its own exceptions for a damaged file.
        message, hint = f"cannot be read as {kind}: {error}", "save it again, or save it as CSV"
    raise InputError(Diagnostic(name, message, hint))


def _lines(raw: bytes, name: str) -> Lines:
    if b"\0" in raw:
        message = "the file is not UTF-8 text: it holds zero bytes, as UTF-16 and binary files do"
        raise InputError(Diagnostic(name, message, "save it as CSV in UTF-8"))
    # Escapes keep apart two IDs that differ only in a byte which is not UTF-8.
    text = io.TextIOWrapper(io.BytesIO(raw), "utf-8-sig", "backslashreplace").read()
    return Lines(text.removesuffix("\n").encode() + b"\n")


def _worksheet(file: io.BytesIO) -> pd.DataFrame:
    return pd.read_excel(file, header=None, dtype=object, na_filter=False, engine="openpyxl")


def _sas_transport(file: io.BytesIO) -> pd.DataFrame:
    # pandas reads this format's zero as the smallest IBM float.
    return pd.read_sas(file, format="xport", encoding="latin-1").replace(16.0**-65, 0.0)


_FORMATS: dict[str, tuple[str, str, Callable[[io.BytesIO], pd.DataFrame]]] = {
    ".xlsx": ("Excel", "openpyxl", _worksheet),
    ".parquet": ("Parquet", "pyarrow", pd.read_parquet),
    ".xpt": ("SAS transport", "pandas", _sas_transport),
}


def _unindexed(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which a named index, such as ID, is a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)


def _frame_digest(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256(repr(list(frame.columns)).encode())
    for _, cells in frame.items():
        try:
            hashes = pd.util.hash_pandas_object(cells, index=False)
        except (TypeError, ValueError):  # Cells such as lists cannot be hashed.
            hashes = pd.util.hash_pandas_object(cells.map(repr), index=False)
        digest.update(hashes.to_numpy().tobytes())
    return digest.hexdigest()
