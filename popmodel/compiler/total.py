"""A subject's log-likelihood given its ETAs, with a mixture's classes summed out."""

from collections.abc import Sequence

from popmodel.compiler.chain import Weight, total_weight
from popmodel.compiler.graph import Node
from popmodel.compiler.likelihood import Likelihood


class Total:
    def __init__(self, given: Likelihood) -> None:
        """`given` is the likelihood of whichever class the lane's input names."""
        model, world = given.model, given.world
        self.classes = [given]
        if model.mixture:
            numbers = map(given.graph.lift, range(1, len(model.mixture.shares) + 1))
            worlds = (world.another(group=number) for number in numbers)
            self.classes = [Likelihood(model, one, given.interaction) for one in worlds]
        self.density = log_sum([one.density for one in self.classes])
        self.checked = log_sum([one.checked for one in self.classes])
        # One class may be impossible, and hold NaN, without spoiling the sum.
        self.vital = [] if model.mixture else given.vital
        self.smooth = all(one.smooth for one in self.classes)


def log_sum(logs: Sequence[Node]) -> Node:
    if len(logs) == 1:
        return logs[0]
    whole = total_weight([Weight(log.graph.lift(1), log) for log in logs])
    return whole.mantissa.log() + whole.offset
