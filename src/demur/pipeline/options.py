"""The options that commands share, gathered by what they are for."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.inputs.outputs import ROW_INPUTS
from demur.inputs.values import Within
from demur.io.reading import Tables
from demur.io.source import ReadOptions

#: A column's name, a pattern such as "prob_*", or several of these in a list or between commas.
ColumnNames = str | Sequence[str] | None
#: Called with the pass ("Counting" or "Writing"), some more rows, and their share of the batch.
Progress = Callable[[str, int, float], None]

# The options that name columns. Each column gets the first role that names it.
COLUMN_OPTIONS = (
    "label",
    "correct",
    "score",
    "lower",
    "upper",
    *(one.option for one in ROW_INPUTS.values()),
)


@dataclass(frozen=True)
class TableOptions:
    """How to read a command's tables. `named` has the columns that the user named, by option."""

    named: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    reading: ReadOptions = field(default_factory=ReadOptions)
    classes: Sequence[Hashable] | None = None
    positive: Hashable | None = None
    logits: bool = False
    confidence_words: Sequence[str] | None = None
    within: Within | None = None
    truth_file: Tables | None = None
    id: str | None = None
    joined: str | None = None  # the column that a truth file gave, where the user named none
    truth_files: Sequence[str] = ()  # once the truth is joined, where it came from
    split_by: str | None = None  # the column whose gaps told one table's batch from its hold-out
    model_name: str | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> TableOptions:
        """Pick these out of all of a command's arguments."""
        named = {key: arguments[key] for key in COLUMN_OPTIONS if arguments.get(key) is not None}
        return cls(named, ReadOptions(**_own(ReadOptions, arguments)), **_own(cls, arguments))


@dataclass(frozen=True)
class RunOptions:
    """How to run a command over a batch, and what to write."""

    output: FilePath | None
    allow_shift: bool
    cluster: object
    progress: Progress | None
    save: FilePath | None = None
    model_name: str | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> RunOptions:
        if (save := arguments.get("save")) is not None and not str(save).lower().endswith(".json"):
            raise InputError.about("save", f"needs a name that ends in .json, not {save}.")
        return cls(**_own(cls, arguments))


@contextmanager
def weighing_classes(class_weights: object, options: TableOptions) -> Iterator[None]:
    """Refuse weights of both kinds, and blame a fault of the classes' on their own keyword."""
    if class_weights and "weight" in options.named:
        raise InputError("Give a weight for each row or for each class, not both.")
    try:
        yield
    except InputError as error:
        if class_weights and error.argument == "weights":
            error.argument, error.source, error.columns = "class_weights", None, ()
        raise


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _own(kind: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {each.name: arguments[each.name] for each in fields(kind) if each.name in arguments}
