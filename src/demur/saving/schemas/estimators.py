"""What a pickle of an estimator holds beside its public attributes."""

import math
from typing import Literal

from msgspec import Struct

from demur.inputs.arrays import Array
from demur.saving.schemas.shared import OutputFormat, Segments, SetScorer, ShiftCheck, SortedScores


class RidgeFit(Struct):
    penalty: float
    origin: Array
    level: float
    coefficients: Array
    axes: Array
    spreads: Array
    constant: float
    terms: Array
    residuals: Array
    pulls: Array


class BandModels(Struct):
    models: list[object]
    ends: tuple[int, int] | None
    scale: object
    least_scale: float


class Ensemble(Struct):
    models: list[object]
    residuals: Array
    fold_of_row: Array | None
    slopes: Array | None
    ridge: RidgeFit | None
    bands: list[BandModels] | None = None
    segments: Segments | None = None
    segment_of_row: Array | None = None


class TrainingRows(Struct):
    X: object
    y: Array
    classes: Array | None
    params: dict[str, dict[str, object]]


class Window(Struct):
    size: int
    scores: list[float]


class Estimator(Struct):
    """What a fitted estimator holds beside its public attributes. Each kind has some of these."""

    fitted: bool = False
    unit: Literal["row", "source", "group", "row of a group"] = "row"
    even: bool = True
    suggests: bool = True
    least_scale: float = 0.0
    ends: tuple[int, int] = (0, -1)
    range: tuple[float, float] = (-math.inf, math.inf)
    format: OutputFormat | None = None
    scorer: SetScorer | None = None
    fold_scores: SortedScores | None = None
    ensemble: Ensemble | None = None
    shift_check: ShiftCheck | None = None
    training: TrainingRows | None = None
    order: Array | None = None
    history: tuple[Array, Array] | None = None
    shares: Array | None = None
    errors: list[Window] | None = None
