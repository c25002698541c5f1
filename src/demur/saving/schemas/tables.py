"""Which columns a command read, and the notes beside its output."""

from collections.abc import Hashable

from msgspec import Struct


class OutputShape(Struct, frozen=True):
    kind: str = "columns"
    keys: str | None = None
    holders: tuple[str, ...] = ()
    ranks: tuple[tuple[str, int], ...] = ()
    samples: int = 0
    reply_key: str | None = None
    spellings: tuple[tuple[str, str], ...] = ()
    is_reversed: bool = False


class ColumnRoles(Struct):
    scores: tuple[str, ...]
    label: str | None
    classes: tuple[Hashable, ...] | None
    inputs: dict[str, tuple[str, ...]]
    positive: int
    logits: bool
    whole: float
    regression: bool
    shape: OutputShape = OutputShape()
    correct: tuple[str, ...] = ()
    marks_errors: bool = False
    within: str | None = None


class Sidecar(Struct):
    fingerprint: str
    rows: int
    accepted: int
    alpha: float
    classes: tuple[Hashable, ...]
    columns: ColumnRoles
    most_wrong: int | None = None
    second_opinions: bool = False
    open_values: bool = False
    within: str | None = None
    flagged: int | None = None
    precision: float | None = None
    recall: float | None = None


class AnswerSample(Struct):
    """Beside a merged file: its `rows` that are a random sample, and a digest of their order."""

    version: int
    digest: str
    second_opinions: bool
    rows: list[int]
