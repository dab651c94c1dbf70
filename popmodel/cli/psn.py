"""PsN's way of writing options: one dash, underscores, any unique prefix, and `-no-` to negate."""

import re
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence

from popmodel.cli.options import show

_SYNONYMS = {"directory": "out", "silent": "quiet"}
# They manage NONMEM's runs and files, of which there are none.
_WITHOUT_EFFECT = (
    "clean",
    "rplots",
    "nm_version",
    "nm_output",
    "nmfe",
    "min_retries",
    "picky",
    "tweak_inits",
    "model_dir_name",
    "abort_on_fail",
    "nice",
)
_OPTION = re.compile(r"(--?)([a-z][a-z_-]+)(=.*)?", re.DOTALL)


def translated(argv: Sequence[str], parser: ArgumentParser) -> Iterator[str]:
    own = (text[2:] for text in parser._option_string_actions if text.startswith("--"))
    names = {name.replace("-", "_"): name for name in own} | _SYNONYMS
    for word in argv:
        match = _OPTION.fullmatch(word)
        name = match and _resolved(match[2].replace("-", "_"), match[1] == "-", names, parser)
        if not match or not name:
            yield word
        elif name in names:
            yield f"--{names[name]}{match[3] or ''}"
        else:
            show(f"Note: {word} has no effect in popmodel.", sys.stderr)


def _resolved(
    written: str, abbreviated: bool, own: dict[str, str], parser: ArgumentParser
) -> str | None:
    known = [*own, *(prefix + name for name in _WITHOUT_EFFECT for prefix in ("", "no_"))]
    if written in known or not abbreviated:
        return written if written in known else None
    found = [name for name in known if name.startswith(written)]
    if len(found) > 1:
        parser.error(f"-{written} could be {' or '.join('-' + name for name in found)}")
    return found[0] if found else None
