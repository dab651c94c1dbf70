"""`translate`."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from popmodel.api.inputs import DataLike, ModelLike, PathName, read_inputs
from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.report.page import Part, count
from popmodel.report.shown import Shown, remarks
from popmodel.results.folder import writing
from popmodel.translation.original import Original, data_file
from popmodel.translation.proof import Proof
from popmodel.translation.to_nonmem import to_nonmem
from popmodel.translation.to_popmodel import to_popmodel

LANGUAGES = ("popmodel", "nonmem")
_GENERATED = (
    "There were no data, so the translation rests on generated records. Translate again with "
    "--data before relying on it."
)


@dataclass(frozen=True, repr=False, eq=False)
class Translation(Shown):
    """A model in the other language, which has been proved to give the same likelihoods."""

    text: str
    data_text: str | None  # A new data file's contents, if NONMEM needs another layout.
    files: tuple[Path, ...]  # Those written: the model, and then any data file.
    proof: Proof
    changes: tuple[str, ...]
    notes: tuple[str, ...]

    def _page(self) -> Iterator[Part]:
        proof = self.proof
        yield [*(f"Wrote {path}" for path in self.files), *(self.changes or ["Nothing changed."])]
        sizes = f"{count(proof.subjects, 'subject')} at {proof.points} random THETA and ETA values"
        lacking = proof.subjects * proof.points - proof.compared
        yield [
            f"Proof: compared the individual {proof.quantity} of {sizes}.",
            f"Largest difference: {proof.difference:.2g}",
            *[f"Left out {lacking:,} that were impossible, or too small to hold."] * bool(lacking),
        ]
        yield list(remarks(self.notes))


def translate(
    model: ModelLike,
    data: DataLike | None = None,
    *,
    output: PathName | None = None,
    to: str = "popmodel",
) -> Translation:
    """Translate a model from NM-TRAN or, with `to="nonmem"`, into it, and prove the result.

    Nothing is written without `output`, and no file is ever overwritten. Raises `InputError` if
    the model cannot be translated, or if the result would not agree with it.
    """
    if to.lower() not in LANGUAGES:
        raise InputError(
            Diagnostic(f"--to {to}", "there is no such language", "use nonmem or popmodel")
        )
    path = None if output is None else Path(output).expanduser()
    _refuse_existing([path] if path else [])
    original = _original(model, data)
    folder = path.parent if path else original.folder
    data_path = folder / f"{path.stem if path else 'model'}_data.csv"
    if to.lower() == "nonmem":
        result = to_nonmem(original, data_path)
    else:
        result = to_popmodel(original, folder)
    files = {path: result.text} if path else {}
    if path and result.data is not None:
        files[data_path] = result.data
    _write(files)
    notes = (*[_GENERATED] * original.generated, *result.notes)
    return Translation(
        result.text, result.data, tuple(files), result.proof, tuple(result.changes), notes
    )


def _original(model: ModelLike, data: DataLike | None) -> Original:
    inputs = read_inputs(model, data, with_header=data is not None)
    if data is None and inputs.model.data.inputs is None and data_file(inputs.model):
        inputs = read_inputs(model)
    return Original(inputs.model, inputs.data)


def _refuse_existing(paths: list[Path]) -> None:
    hint = "a translation never overwrites anything: choose another name for --output"
    taken = (path for path in paths if path.exists() or path.is_symlink())
    refuse(Diagnostic(str(path), "this already exists", hint) for path in taken)


def _write(files: dict[Path, str]) -> None:
    """All of the files, or none."""
    _refuse_existing(list(files))
    with ExitStack() as undo:
        for path, text in files.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8", errors="replace") as file:
                    undo.callback(path.unlink)
                    file.write(text)
        undo.pop_all()
