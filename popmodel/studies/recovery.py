"""How well the decoded states recover the simulated ones."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from popmodel.estimation.estimate import Decoding
from popmodel.model.arrays import Floats, Ints
from popmodel.model.model import Model
from popmodel.studies.store import Record

MEASURES = ("accuracy", "precision", "recall", "f_score")
HIDDEN = ""  # The name of the hidden chain, beside those of its perceiving members.

# By the chain's name: how many states it has, and the true one on each record or NaN.
Paths: TypeAlias = Mapping[str, tuple[int, Floats]]


def chains(model: Model) -> dict[str, tuple[str, ...]]:
    """The states of the hidden chain and of each member."""
    hidden = {HIDDEN: model.chain.states} if model.chain else {}
    return hidden | {member.name: member.states for member in model.perceptions}


def recovery(model: Model, decoding: Decoding | None, paths: Paths) -> dict[str, Record]:
    """For each chain that the truth has too: the visits by true state (row) and decoded state."""
    if decoding is None:
        return {}
    found = {}
    for name, decoded in zip(chains(model), (decoding, *decoding.members), strict=False):
        if name in paths:
            count, true = paths[name][0], paths[name][1][decoded.records]
            known = ~np.isnan(true)
            counts = np.zeros((count, decoded.probabilities.shape[1]), dtype=np.int64)
            np.add.at(counts, (true[known].astype(int) - 1, decoded.states[known] - 1), 1)
            found[name] = {"confusion": counts.tolist(), "matching": matching(counts).tolist()}
    return found


def is_switched(recovered: Record) -> bool:
    count, decoded = np.shape(recovered["confusion"])
    return bool(count == decoded and recovered["matching"] != list(range(count)))


def matching(counts: Ints) -> Ints:
    """The decoded state that stands for each true one, from 0, or -1 if they run out."""
    from scipy.optimize import linear_sum_assignment

    # The fraction decides ties, in favour of the labels as they are.
    keep = np.eye(*counts.shape) / (1 + len(counts))
    true, decoded = linear_sum_assignment(counts + keep, maximize=True)
    found = np.full(len(counts), -1)
    found[true] = decoded
    return found


def scores(recovered: Record) -> Floats:
    """Each true state's `MEASURES` in percent, the accuracy being that of all. NaN for 0/0."""
    counts = np.array(recovered["confusion"])
    aligned = np.pad(counts, ((0, 0), (0, 1)))[:, recovered["matching"]]  # -1 takes the zeros.
    hits, called, present = aligned.diagonal(), aligned.sum(axis=0), counts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        accuracy = np.full(len(hits), hits.sum() / counts.sum())
        each = [accuracy, hits / called, hits / present, 2 * hits / (called + present)]
        return 100 * np.array(each, dtype=np.float64).T
