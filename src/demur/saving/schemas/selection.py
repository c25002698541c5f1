"""Selectors, rules, flaggers and cascades."""

from fractions import Fraction
from typing import Literal

from msgspec import Struct

from demur.inputs.arrays import Array
from demur.inputs.labels import Labels
from demur.saving.schemas.shared import OutputFormat, SetScorer, Strata
from demur.saving.schemas.tables import ColumnRoles


class Standard(Struct):
    centre: Array
    factor: Array


class Stretch(Struct):
    floor: Array
    low: Array
    typical: Array
    high: Array
    ceiling: Array


class FromMatrix(Struct):
    takes_logs: bool
    widest: float
    best: Stretch


class FromLabel(Struct):
    confidence: Stretch
    standard: Standard
    known: Array
    rivals: Array
    offsets: Array


class Partners(Struct):
    classes: Array
    columns: Array
    scale: Stretch


class Features(Struct):
    matrix: FromMatrix | None
    label: FromLabel | None
    extra: Stretch | None
    partners: Partners | None
    segments: Array


class ChoiceModel(Struct):
    features: Features
    standards: tuple[Standard, Standard, Standard]
    landmarks: tuple[Array, Array] | None
    coefficients: tuple[Array, Array, Array]


class Refinement(Struct):
    extra: OutputFormat | None
    learnt_rows: int
    model: ChoiceModel | None


class Weighting(Struct):
    basis: Literal["weights", "class weights", "estimated shares"]
    rows: int
    bound: float | None
    is_cap: bool
    shares: str


class HoldOut(Struct):
    format: OutputFormat
    strata: Strata
    seed: int
    set_aside: int
    predicted: Array
    truth: Array
    segment: Array
    score: Array
    float32_score: Array | None
    raw_score: Array | None
    refinement: Refinement | None
    set_scorer: SetScorer | None
    set_scores: Array | None
    sampled_by_group: bool
    weighting: Weighting | None = None


class Selector(Struct):
    holdout: HoldOut


class Rule(Selector):
    levels: list[Fraction]
    confidence: Fraction
    cutoffs: Array


class Positives(Struct):
    names: Labels
    classes: Labels
    positive: int
    above: float | None
    reverse: bool


class FlagHoldOut(Struct):
    format: OutputFormat
    strata: Strata
    positives: Positives
    seed: int
    set_aside: int
    score: Array
    is_positive: Array
    stratum: Array
    weight: Array | None
    weighs_positives: bool


class Targets(Struct):
    precision: Fraction | None
    recall: Fraction | None
    confidence: Fraction | None


class Flagger(Struct):
    holdout: FlagHoldOut


class FlagRule(Flagger):
    targets: Targets
    flag_above: Array
    clear_below: Array


class RankScale(Struct):
    knots: Array
    heights: Array


class Merger(Struct):
    cheap: RankScale
    costly: RankScale
    coefficients: Array


class Routing(Struct):
    low: float
    high: float
    merger: Merger
    within: str | None
    learnt_rows: int


class Traffic(Struct):
    rows: int
    sent: int
    failed: int
    agreed: int
    cheap_above: int
    costly_above: int
    off_scale: int


class Cascade(Struct):
    cheap_format: OutputFormat
    costly_format: OutputFormat
    routing: Routing
    traffic: Traffic
    selector: Selector
    levels: list[Fraction]
    fixed: Rule | None
    costly_columns: ColumnRoles | None
    id_names: str | None
