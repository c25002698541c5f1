"""The predictors of sets, intervals and probabilities."""

from collections.abc import Hashable
from typing import Literal

from msgspec import Struct

from demur.inputs.arrays import Array
from demur.inputs.labels import Labels
from demur.saving.schemas.shared import OutputFormat, SetScorer, ShiftCheck, SortedScores, Strata


class Conditions(Struct):
    format: OutputFormat
    values: Array
    names: tuple[Hashable, ...]


class Calibration(Struct):
    strata: Strata
    scores: SortedScores
    mass: Array | None
    units: Array | None
    conditions: Conditions | None = None


class DistributionPredictor(Struct):
    format: OutputFormat
    calibration: Calibration
    shift_check: ShiftCheck | None


class IntervalPredictor(DistributionPredictor):
    bounds: tuple[float, float]
    pooled: Calibration | None = None


class BoxPredictor(DistributionPredictor):
    worst_ranks: Calibration


class SetPredictor(DistributionPredictor):
    scorer: SetScorer
    class_weights: Array | None
    expects_other: bool
    pooled: Calibration | None = None


class MultiLabelPredictor(DistributionPredictor):
    control: Literal["all", "share", "each"]
    shares: Calibration | None
    row_weight: float


class Steps(Struct):
    edges: SortedScores
    lower: Array
    upper: Array


class VennAbers(Struct):
    format: OutputFormat
    strata: Strata
    steps: Steps
    expects_other: bool
    shift_check: ShiftCheck


class RiskController(Struct):
    settings: Labels
    numeric: bool
    bound: float
    strata: Strata
    rows: Array
    totals: Array
