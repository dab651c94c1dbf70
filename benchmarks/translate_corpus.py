"""Translates every solved case of the NONMEM corpus, and prints each proof.

Usage: POPMODEL_SHARED=FOLDER python benchmarks/translate_corpus.py OUTPUT_FOLDER [CASE ...]
"""

import json
import os
import sys
import time
from pathlib import Path

import popmodel


def main() -> None:
    corpus, out = Path(os.environ["POPMODEL_SHARED"], "corpus", "nonmem"), Path(sys.argv[1])
    manifest, wanted = json.loads((corpus / "manifest.json").read_text()), sys.argv[2:]
    for case in (*manifest["solved"], *manifest["predictions"]):
        if wanted and case["case"] not in wanted:
            continue
        start = time.process_time()
        try:
            result = popmodel.translate(corpus / case["model"], output=out / f"{case['case']}.mod")
            lifts = [change for change in result.changes if change.startswith("Lifted")]
            outcome = " ".join([f"{result.proof.difference:.1e}", *lifts, *result.notes])
        except popmodel.InputError as error:
            outcome = f"refused: {error.diagnostics[0].message}"
        print(f"{case['case']:42} {time.process_time() - start:5.1f} s  {outcome}", flush=True)


if __name__ == "__main__":
    main()
