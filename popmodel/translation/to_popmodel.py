"""From NM-TRAN: the furthest translation that can be proved."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.report.page import count
from popmodel.translation.editing import edited
from popmodel.translation.labels import labelling
from popmodel.translation.lifting.drafts import Draft, drafts
from popmodel.translation.original import Original, Result, cause_of
from popmodel.translation.paths import relocation
from popmodel.translation.proof import DisagreementError
from popmodel.translation.tidying import foldable_mus, with_logits, without_mus

_FAILURES = (DisagreementError, InputError)


def to_popmodel(original: Original, folder: Path) -> Result:
    """`folder` is where the translation will stand."""
    reasons: list[str] = []
    for draft in drafts(original.model, original.dataset, reasons):
        try:
            return _finished(original, draft, folder, reasons)
        except _FAILURES as error:
            reasons.append(f"{draft.failure}: {cause_of(error)}.")
    message = "the translation does not agree with this model, so it was not written"
    raise InputError(Diagnostic(original.model.source.name, message, reasons[-1]))


def _finished(original: Original, draft: Draft, folder: Path, reasons: list[str]) -> Result:
    unchanged = draft.text == original.model.source.text
    plain = original.model if unchanged else original.parse(draft.text)
    tidy, changes = _tidied(original, plain)
    if tidy is not plain:
        with suppress(*_FAILURES):
            return _proved(original, tidy, folder, draft.changes + changes, reasons + draft.notes)
    notes = ["MU_n and the logits stay as they are: other spellings failed the proof."]
    notes = reasons + draft.notes + notes * (tidy is not plain)
    return _proved(original, plain, folder, draft.changes, notes)


def _tidied(original: Original, model: Model) -> tuple[Model, list[str]]:
    changes = list(_describe_tidying(model))
    for step in (without_mus, with_logits):
        # An edit inside another has to wait for the next round.
        while edits := list(step(model)):
            try:
                model = original.parse(edited(model.source.text, edits))
            except InputError:
                return model, []
    return model, changes


def _describe_tidying(model: Model) -> Iterator[str]:
    if mus := foldable_mus(model):
        yield f"Folded away {count(len(mus), 'MU variable')}."
    if any(with_logits(model)):
        yield "Wrote logits and their inverses as LOGIT and EXPIT."


def _proved(
    original: Original, model: Model, folder: Path, changes: list[str], notes: list[str]
) -> Result:
    edits, labels = labelling(model)
    if labels:
        model = original.parse(edited(model.source.text, edits))
        changes = [*changes, f"Labelled {count(labels, 'parameter')}."]
    if not np.array_equal(model.parameters.values, original.model.parameters.values):
        raise DisagreementError("its initial estimates would differ")
    proof = original.prover.prove(model, original.read(model))
    data = original.data if isinstance(original.data, Path) else None
    return Result(edited(model.source.text, relocation(model, data, folder)), proof, changes, notes)
