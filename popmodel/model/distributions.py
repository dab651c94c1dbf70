"""The arguments that each distribution takes. Their mathematics is in the compiler."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Signature:
    """`positional` and one name of each `required` group must be given."""

    positional: tuple[str, ...] = ()
    required: tuple[tuple[str, ...], ...] = ()
    optional: tuple[str, ...] = ()


LIMITS = ("LLOQ", "ULOQ")
SPREAD = ("SD", "VAR")

# MVNORMAL's arguments, CUTS, P and LOGITS of CATEGORICAL are vectors; all others are scalars.
# The language turns `CATEGORICAL(name)` into P, the matrix's row for STATE, and moves `FROM=`
# and EXACT's codes to fields of the `Distribution`.
SIGNATURES = {
    "NORMAL": Signature(("MEAN",), (SPREAD,), LIMITS),
    "LOGNORMAL": Signature(("MEDIAN",), (SPREAD,), LIMITS),
    "STUDENT": Signature(("LOCATION",), (SPREAD, ("DF",)), LIMITS),
    "MVNORMAL": Signature(("MEAN",), (SPREAD,), ("CORR", *LIMITS)),
    "POISSON": Signature(("MEAN",), (), ("ZERO",)),
    "NEGBINOMIAL": Signature(("MEAN",), (("DISPERSION",),), ("ZERO",)),
    "BERNOULLI": Signature(("P",)),
    "BINOMIAL": Signature(("N", "P")),
    "BETA": Signature(("MEAN",), (("PRECISION",),), LIMITS),
    "GAMMA": Signature((), (("SHAPE",), ("RATE",)), LIMITS),
    "CATEGORICAL": Signature((), (("P", "LOGITS"),), ("FROM",)),
    "ORDINAL": Signature(("EFFECT",), (("CUTS",),), ("FROM",)),
    "EXACT": Signature((), (), ("FROM",)),
    "LOGLIK": Signature(("VALUE",)),
    "NONE": Signature(),
}

# Further distributions, which only a prior may have.
PRIOR_SIGNATURES = {
    "UNIFORM": Signature(("LOW", "HIGH")),
    "INVGAMMA": Signature((), (("SHAPE",), ("SCALE",))),
}
