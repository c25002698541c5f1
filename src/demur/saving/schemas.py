"""Version 2 of all that demur saves: in JSON files, in pickles, and beside decisions.

These fields are the format, whatever the classes that they are read into. To change one, raise
VERSION and add a migration.
"""

import math
from collections.abc import Hashable
from fractions import Fraction
from typing import Literal

from msgspec import Struct

from demur.inputs.arrays import Array, Precision
from demur.inputs.labels import Labels

VERSION = 2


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


class LongColumns(Struct):
    id: str | None
    time: str
    cutoff: str
    label: str


class Clock(Struct):
    is_date: bool
    step: float
    weekdays: str
    hours: str = "1"
    day_start: int = 0
    zone: str | None = None
    lead: int = 1


class Scaling(Struct):
    growth: float
    power: float
    memory: int
    long: float
    stand_in: Array


class PooledErrors(Struct):
    name: str
    scaling: Scaling
    records: Array
    edges: Array
    stratum: Array
    profile: Array
    windows: Array
    calibration: Calibration


class MissLedger(Struct):
    model: str
    alpha: Fraction
    allowance: int
    excess: Array


class ForecastIntervals(Struct):
    columns: LongColumns
    clock: Clock
    ids: list[str]
    latest: Array
    last_cutoff: Array
    models: list[PooledErrors]
    ledgers: list[MissLedger]
    bounds: tuple[float, float]


class Martingale(Struct):
    earlier: SortedScores
    recent_scores: Array
    recent_strata: Array
    stakes: Array
    rows: Array
    wealth: Array


class Monitor(Struct):
    holdout: HoldOut | None
    sets: SetPredictor | None
    intervals: IntervalPredictor | None
    martingales: list[Martingale]
    false_alarm: float
    seed: int
    rows: int
    evidence: float
    alarm_row: int | None
    tables: tuple[tuple[str, int, str], ...] = ()
    table_scores: Array | None = None
    takes_features: bool = False


class Tracker(Struct):
    alpha: Fraction
    adapt: Literal["auto", "aci", "none"]
    window: int
    step: Fraction | None
    decay: float | None
    recent: list[list[float]]
    losses: list[list[float]]
    labelled: int
    misses: int


class Stream(Struct):
    format: OutputFormat
    tracker: Tracker
    delay: int
    predicted: int
    covered: int
    queue: tuple[tuple[int | str, ...], Array, Array]  # the waiting ids, thresholds and rows


class OnlineIntervals(Stream):
    bounds: tuple[float, float]


class OnlineSets(Stream):
    scorer: SetScorer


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


class AnswerSample(Struct):
    """Beside a merged file: its `rows` that are a random sample, and a digest of their order."""

    version: int
    digest: str
    second_opinions: bool
    rows: list[int]
