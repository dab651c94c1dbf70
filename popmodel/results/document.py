"""`results.json`: strict JSON in which null is a missing number."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import isfinite
from pathlib import Path
from typing import Any

from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.results.folder import RESULTS, UNFINISHED

FORMAT = 1


def document_text(kind: str, content: Mapping[str, object]) -> str:
    document = _strict({"format": FORMAT, "kind": kind, **content})
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def document_path(path: Path) -> Path:
    """The `results.json` that a folder, or the file's own path, stands for."""
    if (path / UNFINISHED).is_dir() and not (path / RESULTS).exists():
        raise InputError(Diagnostic(str(path), "this run is still going, or was killed"))
    return path / RESULTS if path.is_dir() else path


def read_document(path: Path, kind: str) -> dict[str, Any]:
    with reading(path):
        document = dict(json.loads(path.read_text(encoding="utf-8-sig")))
        if document.get("format", FORMAT) > FORMAT:
            message = f"these results are in format {document['format']}, from a newer popmodel"
            hint = f"this version reads format {FORMAT}: upgrade popmodel"
            raise InputError(Diagnostic(str(path), message, hint))
    if document.get("kind", kind) != kind:
        raise InputError(Diagnostic(str(path), f"this is a {document['kind']}, not a {kind}"))
    return document


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a missing or damaged result file as a refusal."""
    try:
        yield
    except OSError as error:
        where = str(error.filename or path)
        raise InputError(Diagnostic(where, f"cannot read this: {error.strerror}")) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(Diagnostic(str(path), f"cannot read these results: {cause}")) from error


def _strict(value: object) -> object:
    match value:
        case dict():
            return {key: _strict(item) for key, item in value.items()}
        case list() | tuple():
            return [_strict(item) for item in value]
        case float() if not isfinite(value):
            return None
    return value
