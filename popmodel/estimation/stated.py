"""The stated priors in words."""

from collections.abc import Iterator

from popmodel.estimation.estimate import PriorUsed
from popmodel.model import priors as p
from popmodel.model.model import Model


def stated_priors(model: Model) -> Iterator[PriorUsed]:
    return iter(dict.fromkeys(used for prior in model.priors for used in _worded(model, prior)))


def _worded(model: Model, prior: p.Prior) -> Iterator[PriorUsed]:
    entries = model.parameters.entries
    match prior:
        case p.NormalPrior(thetas, means, covariance):
            for k, theta in enumerate(thetas):
                law = f"NWPRI: NORMAL({means[k]:g}, VAR={covariance[k][k]:g})"
                yield PriorUsed(entries[theta - 1].name, law, False)
        case p.WishartPrior(kind, block, df, nonmem=True):
            first = list(model.parameters.block_places(kind))[block][1][0, 0]
            law = f"NWPRI: inverse Wishart, DF={getattr(df, 'value', df):g}"
            yield PriorUsed(f"The block of {entries[first].name}", law, False)
        case p.Order():
            yield PriorUsed("ORDER", " ".join(prior.span.text.split()), False)
        case _:
            name, _, law = " ".join(prior.span.text.split()).partition("~")
            yield PriorUsed(name.strip(), law.strip(), False)
