"""A normal Y's residual and its variance."""

from collections.abc import Sequence

from popmodel.compiler.graph import Carry, Node


def residual_given_group(
    residual: Node,
    slopes: Sequence[Node],
    sigma: Sequence[Sequence[Node]],
    observed: Node,
    new_group: Node,
) -> tuple[Node, Node]:
    """Both, given the earlier observations that share this one's EPS (those with its L2).

    `slopes` are Y's in each EPS. The group's density is then the product of plain normal ones.
    """
    graph, size = residual.graph, range(len(slopes))
    carries = [graph.fresh("carry") for _ in range(len(slopes) * (len(slopes) + 1))]
    means = [new_group.where(0, carries[i]) for i in size]
    covariance = [
        [new_group.where(sigma[i][j], carries[(1 + i) * len(size) + j]) for j in size] for i in size
    ]
    links = [graph.sum(a * b for a, b in zip(row, slopes, strict=True)) for row in covariance]
    variance = graph.sum(a * b for a, b in zip(links, slopes, strict=True))
    surprise = residual - graph.sum(a * b for a, b in zip(means, slopes, strict=True))
    following = [
        *(means[i] + observed.where(links[i] * surprise / variance, 0) for i in size),
        *(
            covariance[i][j] - observed.where(links[i] * links[j] / variance, 0)
            for i in size
            for j in size
        ),
    ]
    graph.carries.update(
        (c, Carry(graph.lift(0), x)) for c, x in zip(carries, following, strict=True)
    )
    return surprise, variance


def shared_in_group(draw: Node, new_group: Node) -> Node:
    """A simulated EPS, which is drawn anew only where a group begins."""
    before = draw.graph.fresh("carry")
    value = new_group.where(draw, before)
    draw.graph.carries[before] = Carry(draw.graph.lift(0), value)
    return value
