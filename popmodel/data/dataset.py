"""A model's data as flat arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

from popmodel.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Dataset:
    """The kept records, in file order. A subject is a contiguous run of records."""

    name: str  # What messages call the file.
    digest: str  # SHA-256 of the file's bytes, or of the DataFrame's contents.
    # Every column that the model uses, under the name that its `Column`s carry, and TIME, MDV
    # and EVID where the file has or implies them. NaN is a missing value.
    columns: Mapping[str, Floats]
    starts: Ints  # Each subject's first record, then the number of records.
    ids: tuple[str, ...]  # Each subject's ID, as written.
    lines: Ints  # Each record's line in the file.
    observable: Bools  # False on dose records, other events, and where MDV is set.

    @property
    def subjects(self) -> int:
        return len(self.ids)

    def place(self, record: int) -> str:
        """Where a record is, as the `where` of a diagnostic."""
        return f"{self.name}:{self.lines[record]}"
