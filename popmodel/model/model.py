"""A checked model: everything that a model file says, with its names resolved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Source
from popmodel.model.expressions import Expression, Located
from popmodel.model.kinetics import Kinetics
from popmodel.model.parameters import Parameters
from popmodel.model.priors import Prior
from popmodel.model.statements import Block, Observe, walk

Method = Literal["SAEM", "IMP", "GIBBS", "FO", "FOCE", "LAPLACE", "ITS"]

# NONMEM's predictions and residuals, which a table can list.
DIAGNOSTICS = (
    *(kind + item for kind in ("", "N", "C", "CI", "E") for item in ("PRED", "RES", "WRES")),
    *(f"{kind}{item}I" for kind in ("", "C", "CI") for item in ("PRED", "RES", "WRES")),
    *("IPRD", "IRS", "IWRS", "IPREDI", "IRESI", "IWRESI", "NIPRED", "NIRES", "NIWRES"),
    *("ECWRES", "NPDE", "NPD"),
)


@dataclass(frozen=True, slots=True)
class Initial(Located):
    """`$INITIAL`. `MATRIX=name` arrives as a `Start` for every state."""

    form: Literal["PROBABILITIES", "LOGITS", "STATIONARY", "OBSERVED"]
    code: Block = ()
    at: float | None = None


@dataclass(frozen=True, slots=True)
class Transition(Located):
    """`$TRANSITION`. With `matrix`, the whole matrix is that `$PMATRIX`."""

    form: Literal["PROBABILITIES", "LOGITS", "RATES"]
    code: Block = ()
    matrix: str | None = None
    step: float | Literal["VISIT"] | None = None
    covariates: Literal["START", "END"] = "END"
    exact: tuple[int, ...] = ()  # Absorbing states whose time of entry is known.


@dataclass(frozen=True, slots=True)
class Perception(Located):
    """`$PERCEPTION` with its `$EMISSION`, in which states are the member's own.

    A `Move` leads from a hidden state to a perceived one.
    """

    name: str
    states: tuple[str, ...]
    form: Literal["PROBABILITIES", "LOGITS"]
    code: Block = ()
    matrix: str | None = None
    # For each hidden state, the perceived one that takes the remainder, or has logit zero.
    rest: tuple[int | None, ...] = ()
    emission: Block = ()


@dataclass(frozen=True, slots=True)
class Mixture(Located):
    """`$MIX`. Its code sees parameters, and the columns of the subject's first record."""

    code: Block
    shares: tuple[Expression, ...]  # P(1), P(2) and so on; read after the code has run.


@dataclass(frozen=True, slots=True)
class Chain:
    """The hidden states and how they move. Numbered states are named "1", "2" and so on."""

    states: tuple[str, ...]
    initial: Initial
    transition: Transition
    perceptions: tuple[Perception, ...] = ()


@dataclass(frozen=True, slots=True)
class Estimation(Located):
    """One `$ESTIMATION` step, with the options that it inherits from the step before."""

    method: Method = "SAEM"
    evaluate: bool = False  # EONLY=1 or MAXEVAL=0
    interaction: bool = True
    burn_in: int | None = None  # NBURN
    iterations: int | None = None  # NITER
    evaluations: int | None = None  # MAXEVAL
    draws: int | None = None  # ISAMPLE, when this step's method is IMP
    seed: int | None = None
    chains: int | None = None  # CHAINS
    thin: int | None = None  # THIN
    posthoc: bool = False  # POSTHOC: FO also finds each subject's ETAs.
    prior: bool = True  # False under NOPRIOR=1: this step leaves the stated priors out.
    eta_starts: int = 0  # MCETA: how many starting points each search for a mode tries.
    two_pi: bool = False  # LNTWOPI: the objective function has log(2 pi) for each normal value.
    informed_shrinkage: bool = False  # ETASTYPE=1: leave out subjects whose data ignore an ETA.


@dataclass(frozen=True, slots=True)
class CovarianceStep(Located):
    """`$COVARIANCE`. Without `matrix`, the method's own default."""

    matrix: Literal["R", "S", "RSR"] | None = None
    omitted: bool = False


@dataclass(frozen=True, slots=True)
class Simulation(Located):
    seed: int | None = None
    subproblems: int = 1
    only: bool = False
    from_prior: bool = False  # TRUE=PRIOR: each subproblem draws its parameters from the priors.


@dataclass(frozen=True, slots=True)
class Table(Located):
    """`$TABLE`, with the appended items listed like the rest."""

    # Each heading with its value, or with the name of an item that popmodel computes:
    # "OBJI", or one of `DIAGNOSTICS`.
    items: tuple[tuple[str, Expression | str], ...]
    file: str | None = None
    rows: Literal["ALL", "FIRST", "LAST", "FIRSTLAST"] = "ALL"
    title: bool = True
    labels: bool = True
    one_header: bool = False
    format: str = "s1PE11.4"
    typical: tuple[int, ...] = ()  # The items, from zero, that are evaluated at ETA = 0 (COMACT=1).
    # One table's choice of these three holds for all.
    samples: int | None = None  # ESAMPLE: the simulations behind NPDE, EPRED and their kin.
    seed: int | None = None
    cholesky: bool = False  # WRESCHOL


@dataclass(frozen=True)
class Model:
    source: Source
    path: Path | None  # Absolute; None for a model that was given as text.
    title: str
    data: DataSpec
    parameters: Parameters
    pred: Block = ()  # With `kinetics`, this is `$ERROR`.
    kinetics: Kinetics | None = None
    mixture: Mixture | None = None
    priors: tuple[Prior, ...] = ()
    chain: Chain | None = None
    emission: Block = ()
    derived: Block = ()
    # What Y means. None when the code never assigns it; under "PREDICTION", F_FLAG may override.
    y: Literal["PREDICTION", "LIKELIHOOD", "-2LL"] | None = None
    estimation: tuple[Estimation, ...] = ()
    covariance: CovarianceStep | None = None
    simulation: Simulation | None = None
    tables: tuple[Table, ...] = ()
    unused_options: tuple[str, ...] = ()  # Such as "$ESTIMATION PRINT".
    notes: tuple[str, ...] = ()  # Sentences on how the text was read, which the user should see.

    @property
    def perceptions(self) -> tuple[Perception, ...]:
        return self.chain.perceptions if self.chain else ()

    @property
    def code(self) -> Block:
        """The statements that run on each record, in the order in which they run."""
        blocks = [self.mixture.code] if self.mixture else []
        blocks += [self.kinetics.pk, self.kinetics.des] if self.kinetics else []
        blocks.append(self.pred)
        blocks += [self.chain.initial.code, self.chain.transition.code] if self.chain else []
        blocks += [member.code for member in self.perceptions]
        blocks += [self.emission, *(member.emission for member in self.perceptions)]
        return tuple(statement for block in blocks for statement in block)

    @property
    def observations(self) -> tuple[Observe, ...]:
        """The `~` statements, those of the perceiving members included."""
        blocks = self.emission, *(member.emission for member in self.perceptions)
        return tuple(node for node in walk(blocks) if isinstance(node, Observe))
