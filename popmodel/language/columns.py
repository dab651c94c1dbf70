"""What is known about the data's columns while a model is read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from popmodel.language.report import Report, mistake, suggestion
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Column

HeaderReader = Callable[[DataSpec], Collection[str]]


@dataclass(frozen=True)
class Columns:
    names: dict[str, str] = field(default_factory=dict)  # Synonyms lead to the reserved name.
    complete: bool = False  # If not, any other name may be a column too.
    listed: bool = False  # The names come from `$INPUT`, not from a header.
    dropped: frozenset[str] = frozenset()

    def column(self, name: str, span: Span) -> Column:
        if self.complete and name not in self.names:
            raise mistake(span, f"the data have no column {name}", self.hint(name))
        return Column(self.names.get(name, name), span=span)

    def hint(self, name: str, others: Collection[str] = ()) -> str:
        if name in self.dropped:
            return f"$INPUT drops {name}"
        shown = ", ".join(list(self.names)[:12]) + (", ..." if len(self.names) > 12 else "")
        return suggestion(name, [*self.names, *others], f"the columns are {shown}")


def find_columns(report: Report, spec: DataSpec, header: HeaderReader | None) -> Columns:
    columns = Columns()
    if spec.inputs is not None:
        kept = [item for item in spec.inputs if not item.dropped]
        columns = Columns(
            {name: item.name for item in kept for name in (item.name, item.synonym) if name},
            complete=report.intact("INPUT"),
            listed=True,
            dropped=frozenset(item.name for item in spec.inputs if item.dropped),
        )
    elif header is not None and report.intact("INPUT", "DATA"):
        with report.recover():
            columns = Columns({name: name for name in header(spec)}, complete=True)
    for condition in spec.filters:
        if condition.column not in columns.dropped:
            with report.recover():
                columns.column(condition.column, condition.span)
    return columns
