"""The parts that many saved objects have."""

from collections.abc import Hashable

from msgspec import Struct

from demur.inputs.arrays import Array, Precision
from demur.inputs.labels import Labels


class OutputFormat(Struct):
    name: str
    width: int
    columns: tuple[Hashable, ...] | None
    precision: Precision
    inputs: tuple[str, ...]
    classes: Labels
    open_classes: bool
    logits: bool
    open_values: bool = False
    within: str | None = None
    marked: bool = False
    may_weigh: bool = False


class Groups(Struct):
    names: Labels
    of_class: Array
    by_class: bool


class Segments(Struct):
    names: Labels | None
    has_blank: bool
    columns: tuple[Hashable, ...] = ()


class Strata(Struct):
    groups: Groups
    segments: Segments


class SortedScores(Struct):
    values: Array
    starts: Array


class Histograms(Struct):
    row_of_stratum: Array
    edges: Array
    counts: Array


class LabelledRows(Struct):
    signals: tuple[list[Array], Array, Array | None]
    scores: list[Array]
    truth: Array | None
    true_stratum: Array | None
    conditions: Array | None = None


class ShiftCheck(Struct):
    strata: Strata
    names: tuple[str, ...]
    histograms: tuple[Histograms, ...]
    classes: Labels
    class_mix: Array
    by_truth: tuple[Array, Array] | None
    open_classes: bool
    within_groups: bool
    rows: LabelledRows | None


class SetScorer(Struct):
    name: str
    settings: tuple[object, ...]
    randomize: bool
    seed: int
    allow_empty: bool
