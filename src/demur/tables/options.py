"""What every job on tables can be told. Each field is also a flag of the command line."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from demur.core.atomic import FilePath
from demur.core.errors import InputError

# Called with the pass ("Counting" or "Writing"), some more rows, and their share of the batch.
Progress = Callable[[str, int, float], None]


@dataclass(frozen=True)
class Options:
    # Which column is which, where the usual names do not settle it.
    label: str | None = None
    predicted: str | None = None
    score: str | Sequence[str] | None = None
    classes: Sequence[Hashable] | None = None
    positive: Hashable | None = None
    logits: bool = False
    segment: str | None = None
    extra: str | Sequence[str] | None = None
    lower: str | None = None
    upper: str | None = None
    scale: str | None = None
    weight: str | None = None

    # How the files were saved.
    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None

    # How the job runs.
    save: FilePath | None = None
    model_name: str | None = None
    cluster: Any = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is not known. Common ones are cp1252 and utf-16."
            ) from None
        if self.save is not None and not str(self.save).lower().endswith(".json"):
            raise InputError(f"--save needs a name that ends in .json, not {self.save}.")
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"--decimal must be point or comma, not {self.decimal!r}.")
