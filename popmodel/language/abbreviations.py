"""`$ABBREVIATED`: replacements, declarations and protected arithmetic."""

from dataclasses import dataclass, field

from popmodel.language import limits
from popmodel.language.options import Phrase, Vocabulary, is_name, read_phrases, sort_phrases
from popmodel.language.records import Record, spelled_out
from popmodel.language.report import Report
from popmodel.language.syntax import Node, descendants, read

_OPTIONS = Vocabulary(
    "ABBREVIATED",
    used="PROTECT",
    unused="COMRES= COMSAV= DERIV2= DERIV1= DES= CHECKMU NOCHECKMU FASTDER NOFASTDER",
    refused="FUNCTION= VECTOR=",
)
_INTEGER = ("INTEGER", "DOWHILE")

Key = tuple[tuple[str, str], ...]


@dataclass
class Abbreviations:
    replacements: dict[Key, Node] = field(default_factory=dict)
    integers: set[str] = field(default_factory=set)
    protect: bool = False

    def rewrite(self, node: Node) -> Node:
        """The node with whole names and references replaced."""
        if not self.replacements:
            return node
        if node.kind in ("NAME", "call") and (found := self.replacements.get(_key(node))):
            return found
        kept = 1 if node.kind in ("call", "index", "named") else 0
        return node._replace(parts=(*node.parts[:kept], *map(self.rewrite, node.parts[kept:])))


def read_abbreviations(report: Report, records: list[Record]) -> Abbreviations:
    abbreviations = Abbreviations()
    for record in records:
        phrases = read_phrases(report, "ABBREVIATED", [record.body])
        verbs = [spelled_out(phrase.key.text, ("REPLACE", "DECLARE")) for phrase in phrases]
        first = next((at for at, verb in enumerate(verbs) if verb), len(phrases))
        abbreviations.protect |= bool(sort_phrases(report, _OPTIONS, phrases[:first])[0])
        mode = ""
        for phrase, verb in zip(phrases[first:], verbs[first:], strict=True):
            if verb and phrase.value is None:
                mode = verb
            elif mode != "REPLACE" and phrase.key.text in _INTEGER:
                mode = "INTEGER"
            elif mode == "REPLACE":
                with report.recover("ABBREVIATED"):
                    abbreviations.replacements.update(_replacements(report, phrase))
            elif phrase.value or not is_name(phrase.key.text):
                report.unsupported(phrase.span, "declaring an array")
                report.damage("ABBREVIATED")
            elif mode == "INTEGER":
                abbreviations.integers.add(phrase.key.text)
    return abbreviations


def _key(node: Node) -> Key:
    return tuple((part.kind, part.text) for part in descendants(node))


def _replacements(report: Report, phrase: Phrase) -> dict[Key, Node]:
    if phrase.value and all(map(_is_plain, (phrase.key, phrase.value))):
        old, new = read("code", phrase.key.span), read("code", phrase.value.span)
        if old.kind == new.kind == "call" and len(new.parts) > 2:
            olds, news = _each(old), _each(new)
            if len(olds) == len(news):
                return {_key(one): other for one, other in zip(olds, news, strict=True)}
            if len(olds) == 1 and old.parts[1].kind == "NAME":
                return {_key(old): Node("selection", (old.parts[1], *news), "", phrase.span)}
        elif old.kind in ("NAME", "call"):
            return {_key(old): new}
    hint = "a name or NAME(...) can be replaced by a name, a number or NAME(...)"
    report.unsupported(phrase.span, "this form of REPLACE", hint)
    report.damage("ABBREVIATED")
    return {}


def _is_plain(node: Node) -> bool:
    """NONMEM replaces text, so anything with an operator in it would depend on its context."""
    parts = node.parts[1].parts if node.kind == "call" else (node,)
    words = [part.text for part in parts]
    simple = all(word.replace("_", "").replace(".", "").isalnum() for word in words)
    return simple and "TO" not in words and len(words) <= limits.EFFECTS


def _each(call: Node) -> list[Node]:
    """`THETA(1,2)` as `THETA(1)` and `THETA(2)`."""
    return [call._replace(parts=(call.parts[0], argument)) for argument in call.parts[1:]]
