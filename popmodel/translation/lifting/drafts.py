"""The texts that a model might translate to, from the most ambitious to the model as it is."""

from collections.abc import Iterator
from typing import NamedTuple

from popmodel.data.dataset import Dataset
from popmodel.language import flow
from popmodel.model.arrays import Bools
from popmodel.model.model import Model
from popmodel.translation.lifting.code import Code, UnliftableError
from popmodel.translation.lifting.compartments import compartment_lift, observed_levels
from popmodel.translation.lifting.emissions import Case, Naming, layouts
from popmodel.translation.lifting.forward import recursive_variables
from popmodel.translation.lifting.hidden import hidden_lifts
from popmodel.translation.lifting.lift import Lift
from popmodel.translation.lifting.observed import observed_lift, previous_values
from popmodel.translation.lifting.pruning import Pruning
from popmodel.translation.lifting.rewriting import rewritten


class Draft(NamedTuple):
    text: str
    changes: list[str]
    notes: list[str]
    failure: str  # How to begin saying that the proof failed.


def drafts(model: Model, dataset: Dataset, reasons: list[str]) -> Iterator[Draft]:
    """Adds to `reasons` why code that looks like a chain is none."""
    flagged = any(x.name == "F_FLAG" for x in flow.targets(model.pred))
    if model.y and not model.observations and (flagged or model.y != "PREDICTION"):
        try:
            code = Code(model, dataset)
        except UnliftableError as error:
            reasons.append(f"The likelihood is left as it is: {error}.")
        else:
            yield from (_draft(code, lift) for lift in _lifts(code, reasons))
    yield Draft(model.source.text, [], [], "With its parameters labelled")


def _draft(code: Code, lift: Lift) -> Draft:
    text, notes = rewritten(code, lift)
    names = ", ".join(dict.fromkeys(emission.density.name for emission in lift.emissions))
    records = "$STATES, $INITIAL, $TRANSITION and $EMISSION" if lift.chain else "$EMISSION"
    change = f"Lifted {lift.found} to {records} ({names})."
    failure = f"The code looks like {lift.found} ({names}), but is not written as that"
    return Draft(text, [change], [*lift.notes, *notes], failure)


def _lifts(code: Code, reasons: list[str]) -> Iterator[Lift]:
    scored = code.dataset.observable & (code.flags != 0)
    if not scored.any():
        return
    code.forward = recursive_variables(code, code.likelihood(scored))
    try:
        if code.forward:
            names = ", ".join(x.data.key for x in code.forward)
            looks = f"The code carries {names} from record to record like forward variables"
            yield from hidden_lifts(code, scored)
        elif levels := observed_levels(code, scored):
            looks = "Y is the amount in a compartment, like a state's probability"
            yield compartment_lift(code, scored, levels)
        elif previous := previous_values(code, scored):
            looks = "Y depends on the previous DV like a Markov model"
            yield observed_lift(code, scored, previous)
    except UnliftableError as error:
        reasons.append(f"{looks}, but is left without states: {error}.")
    if not code.forward:
        yield from _plain_lifts(code, scored, reasons)


def _plain_lifts(code: Code, scored: Bools, reasons: list[str]) -> Iterator[Lift]:
    naming, choices = Naming(code), layouts(code, [Case(scored, [code.likelihood(scored)])])
    if emissions := next(filter(None, map(naming.emissions, choices)), None):
        lift = Lift(scored, emissions, "a known distribution")
        if not (others := [x for x in Pruning(code, lift).lost_columns if x != "DV"]):
            yield lift
            return
        reasons.append(f"Y is left as it is, since its simulation code also sets {others[0]}.")
    reasons += naming.notes
    if not reasons:
        reasons.append("The likelihood is no chain and no known distribution, so Y stays as it is.")
