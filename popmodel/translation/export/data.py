"""`$INPUT` and `$DATA`, for the data file as it is or for a new one."""

from pathlib import Path

from popmodel.data.dataset import Dataset
from popmodel.translation.editing import records_of, written
from popmodel.translation.export.context import Context
from popmodel.translation.export.steps import record
from popmodel.translation.names import is_legal
from popmodel.translation.paths import path_text

LONGEST_PATH = 80  # In `$DATA`.
_MOST_ITEMS = 50  # Without `$SIZES`.


def labels(context: Context) -> dict[str, str]:
    return {name: context.label(name) for name in context.layout.columns}


def for_new_file(context: Context, path: Path) -> list[str]:
    items = [_item(context, name) for name in context.layout.columns]
    return [*record("$INPUT", *items), f"$DATA {path_text(path, path.parent)} IGNORE=@"]


def for_same_file(context: Context, dataset: Dataset, path: Path, folder: Path) -> list[str] | None:
    """None unless NONMEM would find in the file all that the model needs."""
    spec, origin, text = context.model.data, dataset.origin, path_text(path, folder)
    binary = path.suffix.lower() in (".xlsx", ".parquet", ".xpt")
    if binary or origin is None or len(text) > LONGEST_PATH or not context.layout.is_unchanged():
        return None
    if spec.inputs is not None and spec.span:
        records = records_of(context.model)
        options = [written(one) for one in records["DATA"]]
        rest = spec.span.source.text[spec.span.end : options[0].end]
        own = [written(one).text for one in records["INPUT"]]
        renamed = any(old != new for old, new in labels(context).items())
        usable = "DV" in context.layout.columns and not renamed
        return [*own, f"$DATA {text}{rest}", *(x.text for x in options[1:])] if usable else None
    names = {origin.positions.get(name): name for name in context.layout.columns}
    with path.open("rb") as file:
        headed = file.read(1).isalpha()
    if spec.filters or None in names or not headed or len(origin.sheet.headings) > _MOST_ITEMS:
        return None
    items = [
        _item(context, names[k]) if k in names else _dropped(context, heading.upper())
        for k, heading in enumerate(origin.sheet.headings)
    ]
    return [*record("$INPUT", *items), f"$DATA {text} IGNORE=@"]


def _item(context: Context, name: str) -> str:
    """NONMEM needs a DV, so the first observed column is that too."""
    observed = [target.column.name for x in context.model.observations for target in x.targets]
    stands_in = "DV" not in context.layout.columns and [name] == observed[:1]
    return context.label(name) + "=DV" * stands_in


def _dropped(context: Context, heading: str) -> str:
    unused = is_legal(heading) and context.names.fresh(heading) == heading
    return f"{heading}=DROP" if unused else "DROP"
