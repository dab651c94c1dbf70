"""`load`."""

import json
from pathlib import Path

from popmodel.api.inputs import PathName
from popmodel.results.bias import BiasStudy
from popmodel.results.document import document_path, read_document, reading
from popmodel.results.fit import Fit
from popmodel.results.load import load as load_fit
from popmodel.results.study import McmpStudy, SseStudy, Study

_STUDIES = {study.KIND: study for study in (SseStudy, McmpStudy, BiasStudy)}


def load(folder: PathName) -> Fit | Study:
    """Open the results that `fit`, `sse`, `mcmp` or `bias` wrote."""
    path = document_path(Path(folder).expanduser())
    with reading(path):
        kind = dict(json.loads(path.read_text(encoding="utf-8-sig"))).get("kind", "")
        if study := _STUDIES.get(kind):
            return study.read(read_document(path, kind), path.parent.absolute())
    return load_fit(folder)
