"""PREDPP's rules for the items of dose, observation and other records."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.kinetics import Kinetics

DOSES = (1, 4)  # Values of EVID.
MOST_ADDITIONAL = 100_000  # On one record.
MOST_DOSES = 100_000_000  # In a file.
_OUTPUT_CODES = (100, 1000)


def with_output_numbered(kinetics: Kinetics, dataset: Dataset, read: frozenset[str]) -> Dataset:
    """CMT and PCMT with the output compartment's own number in place of 100 or 1000."""
    output, columns = len(kinetics.compartments) + 1, dict(dataset.columns)
    for name in ("CMT", "PCMT"):
        coded = np.isin(abs(columns[name]), _OUTPUT_CODES) & (abs(columns[name]) > output)
        if name in read:
            hint = f"the code reads {name}, so write the output compartment as {output}"
            refuse(_problems(dataset, coded, name, "cannot be used here", hint))
        columns[name] = np.where(coded, np.sign(columns[name]) * output, columns[name])
    return replace(dataset, columns=columns)


def check_dosing(kinetics: Kinetics, dataset: Dataset) -> Iterator[Diagnostic]:
    dose = np.isin(dataset.columns["EVID"], DOSES)
    yield from _amounts(dataset, dose)
    yield from _repeats(dataset, dose)
    yield from _calls(kinetics, dataset)
    if unknown := list(_unknown_compartments(kinetics, dataset)):
        yield from unknown
        return
    written = abs(dataset.columns["CMT"]).astype(np.int64)
    default = np.where(dose, kinetics.default_dose, kinetics.default_observation)
    number = np.where(written == 0, default, written)
    yield from _doses(kinetics, dataset, dose, number)
    yield from _switches(kinetics, dataset, dose, number)


def _problems(
    dataset: Dataset, wrong: Bools, name: str, cause: str, hint: str
) -> Iterator[Diagnostic]:
    return dataset.problems(wrong, name, lambda value: f"{value:.15g} {cause}", hint)


def _is_count(values: Floats, most: int) -> Bools:
    counts: Bools = values == np.clip(np.rint(values), 0, most)
    return counts


def _amounts(dataset: Dataset, dose: Bools) -> Iterator[Diagnostic]:
    amount, rate, steady, interval = (dataset.columns[name] for name in ("AMT", "RATE", "SS", "II"))
    yield from _problems(dataset, amount < 0, "AMT", "is negative", "a dose is 0 or more")
    hint = "set EVID to 1 or 4 for a dose, or AMT to 0"
    yield from _problems(
        dataset, ~dose & (amount > 0), "AMT", "is on a record that is no dose", hint
    )
    hint = "RATE is 0 for a bolus, above 0 for an infusion, -1 for Rn and -2 for Dn"
    yield from _problems(
        dataset, dose & (rate < 0) & (rate != -1) & (rate != -2), "RATE", "is not allowed", hint
    )
    constant = (steady > 0) & (interval == 0) & (rate != -2)
    hint = "give AMT; only a constant infusion, with SS and a rate but no II, has none"
    yield from _problems(
        dataset,
        dose & (amount == 0) & (rate != 0) & ~constant,
        "RATE",
        "has no amount to infuse",
        hint,
    )


def _repeats(dataset: Dataset, dose: Bools) -> Iterator[Diagnostic]:
    amount, steady, interval, more = (dataset.columns[name] for name in ("AMT", "SS", "II", "ADDL"))
    yield from _problems(
        dataset, dose & ~_is_count(steady, 3), "SS", "is not allowed", "SS is one of 0, 1, 2, 3"
    )
    hint = "II is the time between doses"
    yield from _problems(dataset, dose & (interval < 0), "II", "is negative", hint)
    lacking = dose & (interval == 0)
    yield from _problems(dataset, lacking & (more > 0), "ADDL", "needs II", hint)
    yield from _problems(dataset, lacking & (steady > 0) & (amount > 0), "SS", "needs II", hint)
    counted = _is_count(more, MOST_ADDITIONAL)
    hint = f"ADDL is a whole number from 0 to {MOST_ADDITIONAL:,}"
    yield from _problems(dataset, dose & ~counted, "ADDL", "is not allowed", hint)
    if (total := more[dose & counted].sum()) > MOST_DOSES:
        message = f"ADDL adds {total:,.0f} doses; the limit is {MOST_DOSES:,}"
        yield Diagnostic(dataset.name, message, "write a long course as a steady state, with SS")


def _calls(kinetics: Kinetics, dataset: Dataset) -> Iterator[Diagnostic]:
    columns = dataset.columns
    if "CONT" in columns:
        hint = "put each event on one record"
        yield from _problems(dataset, columns["CONT"] != 0, "CONT", "is not supported", hint)
    if "CALL" in columns and max(kinetics.pk_calls, kinetics.error_calls) >= 0:
        hint = "remove CALLFL, so that the code runs on every record"
        yield from _problems(dataset, columns["CALL"] != 0, "CALL", "is not supported", hint)


def _unknown_compartments(kinetics: Kinetics, dataset: Dataset) -> Iterator[Diagnostic]:
    output = len(kinetics.compartments) + 1
    hint = f"the last is {output}, which is the output"
    for name, values in (("CMT", abs(dataset.columns["CMT"])), ("PCMT", dataset.columns["PCMT"])):
        yield from _problems(dataset, ~_is_count(values, output), name, "is no compartment", hint)


def _doses(kinetics: Kinetics, dataset: Dataset, dose: Bools, number: Ints) -> Iterator[Diagnostic]:
    compartments = kinetics.compartments
    takes = np.array([False, *(one.takes_doses for one in compartments), False])
    wrong = dose & (~takes[number] | (dataset.columns["CMT"] < 0))
    hint = "the output compartment, and those marked NODOSE, take none"
    yield from _problems(dataset, wrong, "CMT", "cannot take a dose", hint)
    for k in np.unique(number[dose & ~wrong]).tolist():
        one = compartments[k - 1]
        for code, given, name in ((-1, one.rate, f"R{k}"), (-2, one.duration, f"D{k}")):
            if given is None:
                asks = dose & (number == k) & (dataset.columns["RATE"] == code)
                yield from _problems(
                    dataset, asks, "RATE", f"needs {name}", f"assign {name} in $PK"
                )


def _switches(
    kinetics: Kinetics, dataset: Dataset, dose: Bools, number: Ints
) -> Iterator[Diagnostic]:
    compartments, written = kinetics.compartments, dataset.columns["CMT"]
    observation, off = dataset.columns["EVID"] == 0, ~dose & (written < 0)
    can = np.array([False, *(one.can_switch_off for one in compartments), True])
    hint = "the central and peripheral compartments, and those marked NOOFF, stay on"
    yield from _problems(dataset, off & ~can[number], "CMT", "cannot be switched off", hint)
    collects = np.array(
        [False, *(not (x.initially_on or x.takes_doses) for x in compartments), True]
    )
    hint = "only an output compartment is read and emptied at once; use a record with EVID=2"
    yield from _problems(
        dataset,
        off & observation & can[number] & ~collects[number],
        "CMT",
        "is not allowed on an observation",
        hint,
    )
    starts_on = [
        False,
        *(x.initially_on or x.initial_amount is not None for x in compartments),
        False,
    ]
    on = dose | (~observation & (written > 0))
    for k in np.unique(number[observation]).tolist():
        own = number == k
        if not starts_on[k] or (own & off).any():
            closed = ~_on_before(dataset, own & on, own & off, starts_on[k])
            hint = f"switch it on first, by a dose or by a record with EVID=2 and CMT={k}"
            yield from _problems(
                dataset, observation & own & closed, "CMT", "is observed while it is off", hint
            )


def _on_before(dataset: Dataset, on: Bools, off: Bools, initially: bool) -> Bools:
    """Whether a compartment is on when each record is reached."""
    restarts = dataset.restarts
    latest = np.maximum.accumulate(np.where(on | off | restarts, np.arange(len(on)), 0))
    after = (on | (initially & ~off))[latest]
    return np.where(restarts, initially, np.roll(after, 1))
