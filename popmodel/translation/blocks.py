"""Guarded statements as the lines of a record."""

import textwrap
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from popmodel.compiler.graph import Node
from popmodel.translation.formulas import Clauses, both
from popmodel.translation.terms import Leaf, reads

WIDTH = 100  # NM-TRAN reads 160 characters of a line.


class Test(NamedTuple):
    node: Node
    clauses: Clauses

    @property
    def simulating(self) -> bool:
        sides = [side.data for side in self.node.args]
        return self.node.op == "==" and sides == [Leaf("supplied", "ICALL"), 4]


Guard = tuple[Test, ...]


class Line(NamedTuple):
    """A statement that runs where all of its guard holds; or a comment, or an empty line."""

    guard: Guard
    text: str
    target: Node | None = None
    comment: str = ""


def rendered(lines: Iterable[Line], flat: bool, depth: int = 1) -> Iterator[str]:
    """If `flat`, only simulation blocks hold further IFs.

    NM-TRAN lets no random variable be assigned in a nested IF, nor twice in one branch.
    """
    pending = deque(lines)
    while pending:
        if pending[0].guard:
            yield from _block(pending, flat, depth)
            continue
        line = pending.popleft()
        depth -= line.text == "ENDDO"
        yield from statement(line.text, depth, line.comment)
        depth += line.text.startswith("DO WHILE")


def statement(text: str, depth: int = 1, comment: str = "") -> list[str]:
    indent = "  " * depth
    if text.startswith(";"):
        return remark(text[1:], indent)
    lines = _wrapped(text, indent, indent + "    ")
    lines = [line + " &" for line in lines[:-1]] + (lines[-1:] or [""])
    inline = remark(comment, f"{lines[-1]}  ") if comment else lines[-1:]
    return lines[:-1] + inline if len(inline) == 1 else remark(comment, indent) + lines


def remark(text: str, indent: str = "") -> list[str]:
    """Any text as comment lines. A final `&` would make the next line part of the comment."""
    text = "".join(x if x.isprintable() else " " for x in text).rstrip()
    if len(indent) > WIDTH - 10:
        return [indent, text]
    lines = textwrap.wrap(text, WIDTH, initial_indent=indent + ";", subsequent_indent=indent + "; ")
    return [line + " ;" * line.endswith("&") for line in lines] or [indent + ";"]


def condition(tests: Sequence[Test]) -> str:
    clauses = reduce(both, (test.clauses for test in tests))
    return " .OR. ".join(" .AND. ".join(clause) for clause in dict.fromkeys(clauses))


def _wrapped(text: str, first: str, others: str) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH - 2,
        initial_indent=first,
        subsequent_indent=others,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _block(pending: deque[Line], flat: bool, depth: int) -> Iterator[str]:
    guard = pending[0].guard
    whole = flat and not guard[0].simulating
    tests = guard if whole else guard[:1]
    then, otherwise = _branch(pending, [test.node for test in tests], whole), []
    if len(tests) == 1 and not _changes(then[-1], [tests[0].node]):
        otherwise = _branch(pending, [~tests[0].node], flat)
    while not (whole or otherwise or guard[0].simulating) and _share_a_test(then):
        tests, then = (*tests, then[0].guard[0]), [x._replace(guard=x.guard[1:]) for x in then]
    head, (only, *others) = f"IF ({condition(tests)})", then
    if only.target is not None and not (others or otherwise or only.guard or guard[0].simulating):
        yield from statement(f"{head} {only.text}", depth, only.comment)
        return
    yield from statement(f"{head} THEN", depth)
    yield from rendered(then, whole, depth + 1)
    if otherwise:
        yield from statement("ELSE", depth)
        yield from rendered(otherwise, flat, depth + 1)
    yield from statement("ENDIF", depth)


def _branch(pending: deque[Line], tests: list[Node], whole: bool) -> list[Line]:
    """Takes the next lines that stand under these tests, or under exactly these if `whole`."""
    taken: list[Line] = []
    while pending and not (taken and _changes(taken[-1], tests)):
        line = pending[0]
        own = [test.node for test in line.guard]
        again = line.target is not None and any(x.target is line.target for x in taken)
        if own[: len(tests)] != tests or (whole and (again or own != tests)):
            break
        taken.append(pending.popleft()._replace(guard=line.guard[len(tests) :]))
    return taken


def _share_a_test(lines: list[Line]) -> bool:
    shared = lines[0].guard[:1]
    tests = [test.node for test in shared]
    return bool(shared) and all(x.guard[:1] == shared and not _changes(x, tests) for x in lines)


def _changes(line: Line, tests: list[Node]) -> bool:
    return line.target is not None and any(reads(test, [line.target]) for test in tests)
