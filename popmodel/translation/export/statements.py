"""The model's own code, with its comments, under NM-TRAN's rules."""

from collections import deque
from collections.abc import Iterable

from popmodel.compiler.graph import Node
from popmodel.language import flow
from popmodel.language.records import Record
from popmodel.language.syntax import visible
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.diagnostics import Span
from popmodel.translation.blocks import Guard
from popmodel.translation.editing import comment_of, comments_in
from popmodel.translation.export.context import Context
from popmodel.translation.export.refusal import refusal
from popmodel.translation.terms import reads

UNIFORM, NORMAL = 2, 3  # The sources of `$SIMULATION`.


class Statements:
    def __init__(self, context: Context) -> None:
        self._context, self._writer, self._scope = context, context.writer, context.scope()
        self._scope.tests_icall = True
        self._mus = list(context.mus)
        self._comments = deque[Span]()

    def write(self, block: s.Block, records: Iterable[Record]) -> None:
        self._comments = deque(x for record in records for x in comments_in(record.body))
        for statement in block:
            self._catch_up(statement.span.start, ())
            inside = set(map(id, s.walk(statement)))
            self.write_mus(inside)
            self._statement(statement, ())
        self._catch_up(len(self._context.model.source.text), ())

    def write_mus(self, inside: set[int] | None = None) -> None:
        """Those that are used inside a statement, or else all that are left."""
        for mu in [x for x in self._mus if inside is None or id(x.whole) in inside]:
            self._mus.remove(mu)
            self._writer.assign(
                self._context.terms.leaf("own", f"MU_{mu.number}"), self._scope.typical(mu)
            )

    def _catch_up(self, position: int, guard: Guard) -> None:
        while self._comments and self._comments[0].start < position:
            self._writer.say(self._comments.popleft().text, guard)

    def _statement(self, statement: s.Statement, guard: Guard) -> None:
        self._catch_up(statement.span.start, guard)
        match statement:
            case s.Assign(e.Variable("F"), e.Builtin("F")):
                pass
            case s.Assign(target, value):
                comment = self._trailing(statement.span)
                self._writer.assign(
                    self._scope.read(target), self._scope.lower(value), guard, comment
                )
            case s.If():
                self._branch(statement, guard)
            case s.While():
                self._loop(statement, guard)
            case s.Random(target, normal):
                self._writer.say(f"CALL RANDOM({NORMAL if normal else UNIFORM}, R)", guard)
                if target.name != "R":
                    self._writer.assign(
                        self._scope.read(target), self._context.terms.leaf("own", "R"), guard
                    )
                self._writer.forget(self._scope.read(target))
            case s.Redraw(kind):
                self._writer.say(f"CALL SIM{kind}({kind})", guard)
            case s.Exit():
                self._writer.say(" ".join(visible(statement.span).split()), guard)

    def _trailing(self, span: Span) -> str:
        comment = comment_of(span)
        if comment and self._comments and self._comments[0].end == comment.end:
            return self._comments.popleft().text[1:]
        return ""

    def _branch(self, statement: s.If, guard: Guard) -> None:
        condition = self._scope.lower(statement.condition)
        inner = list(flow.every_statement(statement.then + statement.otherwise))
        if len(inner) > 1 and reads(condition, self._targets(inner)):
            # The block may be split up, and its statements change what the condition reads.
            flag = self._context.variable("CASE")
            self._writer.assign(flag, condition, guard)
            condition = flag.equals(1)
        for holds, block in ((condition, statement.then), (~condition, statement.otherwise)):
            if block and holds.constant != 0:
                narrower = self._writer.under(guard, holds)
                for one in block:
                    self._statement(one, narrower)

    def _loop(self, loop: s.While, guard: Guard) -> None:
        for target in self._targets(flow.every_statement(loop.body)):
            self._writer.forget(target)
        written = len(self._writer.lines)
        condition = self._writer.condition(self._scope.lower(loop.condition), guard)
        if not (guard and guard[0].simulating) or len(self._writer.lines) > written:
            raise refusal(loop.span, "this DO WHILE", "only plain loops of simulation code can be")
        self._writer.say(f"DO WHILE ({condition})", guard)
        for one in loop.body:
            self._statement(one, guard)
        self._writer.say("ENDDO", guard)

    def _targets(self, statements: Iterable[s.Statement]) -> list[Node]:
        return [
            self._scope.read(x.target) for x in statements if isinstance(x, s.Assign | s.Random)
        ]
