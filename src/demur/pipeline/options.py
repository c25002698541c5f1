"""What every job on tables can be told. Each field is also a flag of the command line."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any

from demur.base.atomic import FilePath
from demur.base.errors import InputError

# Called with the pass ("Counting" or "Writing"), some more rows, and their share of the batch.
Progress = Callable[[str, int, float], None]

# The flags whose keywords have other names.
INSTEAD = {
    "group": 'Groups go in by=, as {"pets": ["cat", "dog"]}, and their levels in alpha=.',
    "sets": "Use set_alpha=.",
    "class_weight": "Use class_weights=.",
    "asymmetric": "Use symmetric=False.",
    **dict.fromkeys(("min", "max"), "Use bounds=(lowest, highest)."),
    "report": "Pass the result to demur.write_report.",
    "json": "Call the result's to_dict().",
}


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

    def __new__(cls, **keywords: Any) -> "Options":
        known = [field.name for field in fields(cls)]
        for name in keywords:
            if name not in known:
                near = [f"Did you mean {close}=?" for close in get_close_matches(name, known, 1)]
                hint = INSTEAD.get(name) or "".join(near) or "The function's help lists them."
                raise InputError(f"{name}= is not a keyword of this function. {hint}")
        return super().__new__(cls)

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
