"""What kind of event each record is, and the items that are worked out when a file lacks them."""

from collections.abc import Mapping

import numpy as np

from popmodel.data.needs import DOSING_ITEMS, Needs
from popmodel.model.arrays import Bools, Floats, Ints


def observable(columns: Mapping[str, Floats], wanted: Needs, records: int) -> Bools:
    found = _zero(columns, ("MDV",), records)
    if wanted.events:
        found &= _zero(columns, ("EVID",) if "EVID" in columns else wanted.doses, records)
    return found


def implied_events(columns: Mapping[str, Floats], wanted: Needs, records: int) -> dict[str, Floats]:
    """MDV and EVID as NM-TRAN would append them, when the data have events or the model asks."""
    has_events = wanted.kinetic or (
        wanted.events and not columns.keys().isdisjoint(("EVID", "AMT"))
    )
    other = ~observable(columns, wanted, records)
    dose = other & ~_zero(columns, wanted.doses, records)
    evid = np.where(dose, 1.0, 2.0 * (other & (columns.get("MDV", 0) != 100)))
    implied = {"MDV": 1.0 * other, "EVID": evid}
    implied = {name: implied[name] for name in implied if has_events or name in wanted.required}
    return implied | {name: np.zeros(records) for name in DOSING_ITEMS if wanted.kinetic}


def counters(columns: Mapping[str, Floats], wanted: Needs, starts: Ints) -> dict[str, Floats]:
    """NONMEM's numbers for a record's subject, its place there, and the subject's length."""
    lengths = np.diff(starts)
    subject = np.repeat(np.arange(len(lengths)), lengths)
    place = np.arange(len(subject)) - starts[subject]
    groups = columns.get("L2", place)
    continues = (place > 0) & (groups == np.roll(groups, 1))
    found = {"NIREC": subject, "NDREC": place, "LIREC": lengths[subject] - 1, "NEWL2": continues}
    return {name: values + 1.0 for name, values in found.items() if name in wanted.required}


def _zero(columns: Mapping[str, Floats], names: tuple[str, ...], records: int) -> Bools:
    found = np.ones(records, dtype=bool)
    for name in columns.keys() & names:
        found &= columns[name] == 0
    return found
