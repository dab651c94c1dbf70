"""From a file or a string to the text that is parsed."""

from pathlib import Path

from popmodel.language import limits
from popmodel.model.diagnostics import Diagnostic, InputError, Source


def read_text(path: Path, what: str) -> str:
    """Reads just enough to tell whether the file is over the limit."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(limits.CHARACTERS + 1)
    except OSError as error:
        message = f"cannot read {what}: {error.strerror}"
        raise InputError(Diagnostic(str(path), message, "check the path")) from None


def source_of(name: str, text: str) -> Source:
    if len(text) > limits.CHARACTERS:
        message = f"the model is over the limit of {limits.CHARACTERS} characters"
        raise InputError(Diagnostic(name, message, "is this the data file?"))
    if "\0" in text:
        raise InputError(Diagnostic(name, "this is not plain text", "save the model as UTF-8"))
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
