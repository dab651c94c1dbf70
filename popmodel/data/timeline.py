"""The rows that a kernel runs through: the records, and the chain's steps between them."""

from dataclasses import dataclass

from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.model import Model


@dataclass(frozen=True)
class Timeline:
    """One row for each record, and an added row for each step that no record can carry.

    On a row the chain first begins or moves (never both), and then the record is observed.
    """

    starts: Ints  # Each subject's first row, then the number of rows.
    record: Ints  # The record whose columns the row takes.
    real: Bools  # False on an added row.
    time: Floats  # The row's TIME. Without a TIME column, the subject's records count from 1.
    begins: Bools  # The chain starts, or starts again, from its initial probabilities.
    moves: Bools  # The chain takes one step.
    visits: Bools  # The first record of a visit.
    first_state: Floats  # Under `$INITIAL OBSERVED`, the state (from 1) where `begins`; else 0.


def timeline(model: Model, dataset: Dataset) -> Timeline:
    raise NotImplementedError
