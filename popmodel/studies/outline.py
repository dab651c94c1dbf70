"""What a summary needs to know of an `sse` beside its fits. The folder keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Quantity:
    name: str
    kind: str  # That of a parameter's `Entry`, or "DERIVED".
    label: str  # What PsN calls it: its comment, or else NONMEM's name.
    fixed: bool


@dataclass(frozen=True)
class ModelOutline:
    name: str
    hypothesis: str  # As in PsN: "simulation", "mc-alternative_1" and so on.
    method: str
    likelihood: str
    dimensions: int
    holds_truth: bool  # The truth is among the values that its parameters can take.
    observations: int
    y: str | None  # What Y means, which decides the constants in the objective function.
    covariance: bool
    quantities: Sequence[Quantity]
    etas: int


@dataclass(frozen=True)
class ScenarioOutline:
    name: str
    simulation: str  # The model's name.
    subjects: int
    states: Mapping[str, Sequence[str]]  # Of each chain.
    truth: Sequence[tuple[str, str, float]]  # Name, NONMEM's name and value.
    uncertain: bool  # Each sample has its own truth.
    calibrates: Sequence[str] | None
    models: Sequence[ModelOutline]


def outline_from(saved: Mapping[str, Any]) -> ScenarioOutline:
    models = [
        ModelOutline(**model | {"quantities": [Quantity(**each) for each in model["quantities"]]})
        for model in saved["models"]
    ]
    return ScenarioOutline(**{**saved, "models": models})
