"""The compartments of a model: those of its ADVAN, or those that `$MODEL` lists."""

from typing import NamedTuple

from popmodel.language import limits
from popmodel.language.advans import CLOSED
from popmodel.language.options import Option, Vocabulary, by_name, read_phrases, sort_phrases
from popmodel.language.records import Record, Records, spelled_out
from popmodel.language.report import Report, mistake, suggestion
from popmodel.language.subroutines import Subroutines, read_subroutines
from popmodel.language.syntax import elements, unquoted, whole
from popmodel.model.kinetics import Compartment

_OPTIONS = Vocabulary(
    "MODEL",
    used="COMPARTMENT= NCOMPARTMENTS|NCOMPS|NCM= NEQUILIBRIUM= I_SS=",
    unused="NPARAMETERS|NPARAMS=",
    refused="LINK",
    hint="a compartment is written COMP=(NAME, DEFDOSE)",
)
_ATTRIBUTES = (
    "INITIALOFF",
    "NOOFF",
    "NODOSE",
    "DEFOBSERVATION",
    "DEFDOSE",
    "EQUILIBRIUM",
    "EXCLUDE",
)


class System(NamedTuple):
    """What is known of the kinetics before their code is read."""

    subroutines: Subroutines
    compartments: tuple[Compartment, ...]
    default_dose: int
    default_observation: int

    @property
    def names(self) -> list[str]:
        return [compartment.name for compartment in self.compartments]


class _Listed(NamedTuple):
    name: str
    attributes: frozenset[str] = frozenset()


def read_system(report: Report, records: Records) -> System | None:
    if (subroutines := read_subroutines(report, records)) is None:
        return None
    advan, listed = subroutines.advan, []
    if advan in CLOSED:
        for name in CLOSED[advan].compartments:
            listed.append(_Listed(name, frozenset(() if name == "DEPOT" else ("NOOFF",))))
        if records["MODEL"] and report.intact("SUBROUTINES"):
            report.damage("MODEL")
            hint = "remove $MODEL, or choose a general model such as ADVAN5 or ADVAN13"
            report.error(records["MODEL"][0].span, f"ADVAN{advan} has its own compartments", hint)
    else:
        listed = _read_model(report, records["MODEL"])
    if not listed and report.intact("MODEL", "SUBROUTINES"):
        report.damage("MODEL")
        hint = "add $MODEL COMP=(DEPOT) COMP=(CENTRAL)"
        report.error(subroutines.span, f"ADVAN{advan} needs a list of compartments", hint)
    dosed = [k for k, one in enumerate(listed, 1) if "NODOSE" not in one.attributes]
    return System(
        subroutines,
        tuple(
            Compartment(
                name, "INITIALOFF" not in given, "NOOFF" not in given, "NODOSE" not in given
            )
            for name, given in listed
        ),
        _default(listed, dosed, "DEFDOSE", "DEPOT"),
        _default(listed, list(range(1, len(listed) + 1)), "DEFOBSERVATION", "CENTRAL"),
    )


def _default(listed: list[_Listed], numbers: list[int], attribute: str, name: str) -> int:
    marked = [k for k in numbers if attribute in listed[k - 1].attributes]
    named = [k for k in numbers if listed[k - 1].name == name]
    return (marked or named or numbers or [1])[0]


def _read_model(report: Report, records: list[Record]) -> list[_Listed]:
    phrases = read_phrases(report, "MODEL", (record.body for record in records))
    options = sort_phrases(report, _OPTIONS, phrases)[0]
    listed: list[_Listed] = []
    for option in options:
        with report.recover("MODEL"):
            if option.name == "COMPARTMENT":
                listed.append(_compartment(report, option, listed))
            elif option.name != "NCOMPARTMENTS" and whole(option.value):
                report.unsupported(option.span, f"$MODEL {option.name}")
    with report.recover("MODEL"):
        if stated := by_name(options).get("NCOMPARTMENTS"):
            size = whole(stated.value, 1, limits.COMPARTMENTS)
            if size < len(listed):
                message = f"$MODEL lists {len(listed)} compartments, not {size}"
                raise mistake(stated.span, message, "NCOMPARTMENTS can be left out")
            listed += (_Listed(f"COMP{k + 1}") for k in range(len(listed), size))
    return listed


def _compartment(report: Report, option: Option, earlier: list[_Listed]) -> _Listed:
    if len(earlier) == limits.COMPARTMENTS:
        message = f"$MODEL is over the limit of {limits.COMPARTMENTS} compartments"
        raise report.give_up(option.span, message)
    name, attributes = "", set()
    for node in elements(option.value):
        attribute = spelled_out(node.text, _ATTRIBUTES)
        if attribute is None and name:
            hint = suggestion(node.text, _ATTRIBUTES, f"choose from {', '.join(_ATTRIBUTES[:5])}")
            raise mistake(node.span, f"a compartment cannot be {node.span.text}", hint)
        if attribute is None:
            name = unquoted(node).upper()
            continue
        if attribute in ("EQUILIBRIUM", "EXCLUDE"):
            report.unsupported(node.span, f"an {attribute} compartment")
        elif attribute.startswith("DEF") and any(attribute in one.attributes for one in earlier):
            raise mistake(node.span, f"two compartments are {attribute}", "keep one")
        attributes.add(attribute)
    if attributes >= {"DEFDOSE", "NODOSE"}:
        raise mistake(option.span, "DEFDOSE and NODOSE contradict each other", "keep one")
    return _Listed(name or f"COMP{len(earlier) + 1}", frozenset(attributes))
