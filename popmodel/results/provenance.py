"""What a result was made from."""

import sys
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from popmodel.model.model import Model
from popmodel.results.folder import Folder

_PACKAGES = ("popmodel", "numpy", "scipy", "pandas", "numba", "llvmlite", "lark")


@dataclass(frozen=True)
class Provenance:
    model_text: str
    stem: str  # Names the folder, the model's copy and NONMEM's files.
    model: dict[str, Any]  # name, path
    data: dict[str, Any]  # name, path, sha256
    overrides: dict[str, Any]  # inits, set, fix
    versions: dict[str, str]

    def document(self) -> dict[str, object]:
        """Its part of `results.json`."""
        return {
            "model": self.model | {"copy": f"{self.stem}.mod"},
            "data": self.data,
            "overrides": self.overrides,
            "versions": self.versions,
        }

    def copy_model(self, folder: Folder) -> None:
        folder.append(f"{self.stem}.mod", self.model_text)


def read_provenance(document: dict[str, Any], model_text: str) -> Provenance:
    model = dict(document["model"])
    stem = PurePath(model.pop("copy")).stem
    parts = (document[name] for name in ("data", "overrides", "versions"))
    return Provenance(model_text, stem, model, *parts)


def stem_of(model: Model) -> str:
    return model.path.stem if model.path else "model"


def versions() -> dict[str, str]:
    """Those of Python and of the packages that have been loaded."""
    loaded = {name: sys.modules[name].__version__ for name in _PACKAGES if name in sys.modules}
    return {"python": sys.version.split()[0], **loaded}
