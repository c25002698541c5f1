"""What changes as labels arrive: forecasts, monitors and streams."""

from fractions import Fraction
from typing import Literal

from msgspec import Struct

from demur.inputs.arrays import Array
from demur.saving.schemas.conformal import Calibration, IntervalPredictor, SetPredictor
from demur.saving.schemas.selection import HoldOut
from demur.saving.schemas.shared import OutputFormat, SetScorer, SortedScores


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
