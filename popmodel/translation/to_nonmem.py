"""To NM-TRAN: a control stream that is read back, with its data, and proved."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from popmodel.data.read import read
from popmodel.language.parse import parse
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.report.page import count
from popmodel.translation.export import data
from popmodel.translation.export.code import carried_variables
from popmodel.translation.export.context import Context
from popmodel.translation.export.refusal import refusal
from popmodel.translation.export.stream import Stream
from popmodel.translation.original import Original, Result, cause_of
from popmodel.translation.proof import DisagreementError, Proof

_UNTRIED = "The stream keeps to NM-TRAN's documented rules, but has not been run in NONMEM."


def to_nonmem(original: Original, data_path: Path) -> Result:
    """`data_path` is for a new data file, should one be needed, beside the control stream."""
    for with_mus in (True, False):
        context = Context(original.model, original.dataset, with_mus)
        stream = Stream(context)
        for records, contents in _data_choices(original, context, data_path):
            text = stream.text(records)
            try:
                proof = _proved(original, context, text, contents)
            except (DisagreementError, InputError) as error:
                cause = cause_of(error)
                continue
            changes = list(_changes(context, stream, contents is not None))
            return Result(text, proof, changes, [*stream.notes(), _UNTRIED], contents)
        if not context.mus:
            break
    if context.layout.added and (carried := carried_variables(original.model.code)):
        hint = "it would also change on the records that NONMEM needs added; use PREVIOUS"
        raise refusal(carried[0].span, f"{carried[0].name}, which carries between records,", hint)
    message = "the control stream does not agree with this model, so it was not written"
    raise InputError(Diagnostic(original.model.source.name, message, cause))


def _data_choices(
    original: Original, context: Context, path: Path
) -> Iterator[tuple[list[str], str | None]]:
    """`$INPUT` and `$DATA`, each with the contents of the new file that they describe."""
    source = original.data
    if isinstance(source, Path):
        same = data.for_same_file(context, original.dataset, source, path.parent)
        yield from [(same, None)] if same else ()
    yield data.for_new_file(context, path), context.layout.text(data.labels(context))


def _proved(original: Original, context: Context, text: str, contents: str | None) -> Proof:
    model = parse(text, name="the control stream")
    if contents is None:
        dataset = read(model, original.data)
    else:
        with TemporaryDirectory() as folder:
            (path := Path(folder) / "data.csv").write_text(contents, encoding="utf-8")
            dataset = read(model, path)
    return original.prover.prove(model, dataset, context.parameters.mapped)


def _changes(context: Context, stream: Stream, new_data: bool) -> Iterator[str]:
    model = context.model
    if model.observations:
        what = "the forward algorithm" if model.chain else "the likelihood"
        yield f"Wrote out {what}{' and code to simulate it' * stream.simulates}."
    else:
        yield "Wrote the model in plain NM-TRAN."
    if context.mus:
        etas = count(len(model.parameters.eta_names), "ETA")
        yield f"MU-referenced {len(context.mus)} of {etas}."
    if new_data:
        added = f", with {count(context.layout.added, 'added record')}" * bool(context.layout.added)
        yield f"The data need a file of their own{added}."
