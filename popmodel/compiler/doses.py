"""What each row does to the compartments, as far as the data alone decide it."""

import numpy as np

from popmodel.data.dataset import RESETS, Dataset
from popmodel.data.timeline import Timeline
from popmodel.model.arrays import Floats
from popmodel.model.kinetics import Kinetics


def dose_flags(kinetics: Kinetics, dataset: Dataset, rows: Timeline) -> dict[str, Floats]:
    """Compartments count from one, and zero is none."""
    output = len(kinetics.compartments) + 1
    evid, cmt, pcmt, rate = (
        dataset.columns[x][rows.record] for x in ("EVID", "CMT", "PCMT", "RATE")
    )
    cmt, pcmt = (
        np.where(np.isin(abs(x), (100, 1000)), np.sign(x) * output, x) for x in (cmt, pcmt)
    )
    evid, cmt = np.where(rows.real, evid, 2), np.where(rows.real, cmt, 0)
    restart = np.isin(evid, RESETS)
    restart[rows.starts[:-1]] = True
    dosed = np.where(np.isin(evid, (1, 4)), np.where(cmt > 0, cmt, kinetics.default_dose), 0)
    read = np.where(evid == 0, abs(cmt), np.where(rows.real, pcmt, 0))
    flags = {
        "restart": restart,
        "new time": restart | (rows.time != np.roll(rows.time, 1)),
        "dosed": dosed,
        "cancelled": np.maximum(-cmt, 0),
        "read": np.where(read > 0, read, kinetics.default_observation),
    }
    switched_on = np.where(np.isin(evid, (2, 3)), cmt, dosed)
    initially = [*(part.initially_on for part in kinetics.compartments), False]
    for number, first in enumerate(initially, 1):
        # Whether it is on during the advance to the row: as the last row to say so left it.
        on, off = switched_on == number, cmt == -number
        last = np.maximum.accumulate(np.where(on | off | restart, np.arange(len(on)), 0))
        flags[f"on {number}"] = np.where(
            restart, first | on, np.roll((on | (first & ~off))[last], 1)
        )
        flags[f"infused {number}"] = np.full(len(on), ((dosed == number) & (rate != 0)).any())
    return flags
