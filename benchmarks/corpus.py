"""Compares popmodel with real NONMEM runs, and prints the outcome as Markdown.

    python benchmarks/corpus.py SHARED [--parts evaluate fit ...] [--cases REGEX] [--keep]

Each case's result is kept in a file, and the report covers all that the file holds. So a part or
a case can be run again alone, and `--parts` with no name only prints.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PARTS = ("evaluate", "dosing", "imp", "streams", "fit", "workloads")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    results = Path(tempfile.gettempdir(), "popmodel-corpus.json")
    parser.add_argument("shared", type=Path, help="the folder with corpus/nonmem and workloads/pk")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--cases", default="", metavar="REGEX", help="only cases that match")
    parser.add_argument("--keep", action="store_true", help="skip cases that have a result")
    parser.add_argument("--results", type=Path, default=results, help=f"by default {results}")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    # popmodel times itself by this clock. CPU seconds do not depend on what else is running.
    time.perf_counter = time.process_time
    from nonmem_corpus.parts import jobs, outcome
    from nonmem_corpus.report import report

    results: dict[str, dict[str, Any]] = {part: {} for part in PARTS}
    if options.results.exists():
        results |= json.loads(options.results.read_text())
    planned = jobs(options.shared)
    for part in options.parts:
        for name, job in planned[part].items():
            if re.search(options.cases, name) and not (options.keep and name in results[part]):
                started = time.process_time()
                results[part][name] = outcome(job)
                options.results.write_text(json.dumps(results, indent=1))
                print(f"{part} {name}: {time.process_time() - started:.1f} s", file=sys.stderr)
    print(report(options.shared, results, {part: len(planned[part]) for part in PARTS}))


if __name__ == "__main__":
    main()
