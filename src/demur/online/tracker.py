"""A threshold that follows a stream of scores, with a bound on its misses for any sequence.

Let D be the misses so far, less the share alpha of the labelled rows. Both adaptive rules use
the level alpha · (1 − D / B), for an allowance B that never falls. Once D reaches B the level is 0
and the threshold +∞, so only the d rows that still await a label can miss: D ≤ B + d. Likewise
the level reaches 1, and the threshold −∞, before D falls under −B · (1 − alpha) / alpha − d.

A constant B = alpha / step is adaptive conformal inference (Gibbs and Candès 2021).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, get_args

from demur.base.errors import InputError
from demur.base.levels import exact_level
from demur.base.ranks import rows_needed
from demur.base.text import counted, percent, some
from demur.inputs.arrays import Floats
from demur.online.windows import BestWindow, DecayingWindow, Window

Adapt = Literal["auto", "aci", "none"]

MAX_WINDOW = 1_000_000
LEAST_WEIGHT = 1e-6
FIRST_ALLOWANCE = 10
USUAL_STEP = Fraction(5, 1000)
USUAL_MISSES_IN_WINDOW = 100


@dataclass(frozen=True)
class Settings:
    """With two `tails`, a row has two scores, and each threshold is read at half of the level."""

    alpha: Fraction
    adapt: Adapt
    tails: int
    window: int
    step: Fraction | None
    decay: float | None

    @classmethod
    def checked(
        cls, alpha: Any, adapt: Any, window: Any, step: Any, decay: Any, tails: int = 1
    ) -> "Settings":
        level = exact_level(alpha) / tails
        if adapt not in get_args(Adapt):
            raise InputError(f"adapt must be one of {some(get_args(Adapt))}, not {adapt!r}.")
        if step is not None and adapt != "aci":
            raise InputError(f'step goes with adapt="aci". {adapt!r} has no step.')
        if adapt == "aci":
            step = USUAL_STEP if step is None else exact_level(step, "step")
        if decay is None:
            usual = (BestWindow.LONGEST if adapt == "auto" else USUAL_MISSES_IN_WINDOW) / level
        elif adapt == "auto":
            raise InputError('decay goes with adapt="none" or "aci". "auto" sets its own memory.')
        else:
            decay = float(exact_level(decay, "decay"))
            usual = Fraction(math.log(LEAST_WEIGHT) / math.log(decay))
        window = min(math.ceil(usual), MAX_WINDOW) if window is None else window
        least = max(1, rows_needed(level))
        if not hasattr(window, "__index__") or not least <= window <= MAX_WINDOW:
            raise InputError(
                f"At alpha={alpha}, window must be a whole number of rows from {least:,} to "
                f"{MAX_WINDOW:,}, not {window!r}."
            )
        if decay is not None and level * (1 - decay ** (window + 1)) < 1 - decay:
            raise InputError(
                f"With decay={decay}, the past weighs too little for any finite answer at "
                f"alpha={alpha}. It must be above {float(1 - level):g}, with a window to match."
            )
        return cls(level * tails, adapt, tails, int(window), step, decay)


@dataclass(frozen=True)
class Past:
    """One tail's latest scores, and the losses of its windows if it has several."""

    scores: list[float]
    losses: tuple[float, ...] = ()

    def window(self, settings: Settings) -> Window | DecayingWindow | BestWindow:
        if settings.adapt == "auto":
            level = settings.alpha / settings.tails
            return BestWindow(settings.window, level, self.scores, self.losses)
        if settings.decay is None:
            return Window(settings.window, self.scores)
        return DecayingWindow(settings.window, settings.decay, self.scores)


@dataclass(frozen=True)
class TrackerState:
    settings: Settings
    pasts: list[Past]
    labelled: int = 0
    misses: int = 0


class Tracker:
    """`thresholds` are the highest scores to cover in the next rows, as read at `level`."""

    def __init__(self, state: TrackerState) -> None:
        self.settings, self.labelled, self.misses = state.settings, state.labelled, state.misses
        step = self.settings.step
        self._fixed_allowance = None if step is None else self.settings.alpha / step
        self._windows = [past.window(self.settings) for past in state.pasts]
        self._move()

    @classmethod
    def starting_from(cls, settings: Settings, history: Floats) -> "Tracker":
        """`history` is tails × rows of scores."""
        # Windows are shown the latest scores one by one, to learn which of them suits the present.
        lately = math.ceil(2 * BestWindow.MEMORY * settings.tails / settings.alpha)
        first = max(0, history.shape[1] - lately * (settings.adapt == "auto"))
        pasts = [Past(scores[:first][-settings.window :].tolist()) for scores in history]
        tracker = cls(TrackerState(settings, pasts))
        for window, scores in zip(tracker._windows, history[:, first:].tolist(), strict=True):
            for score in scores:
                window.add(score)
        tracker._move()
        return tracker

    def state(self) -> TrackerState:
        pasts = [Past(list(w.recent), tuple(getattr(w, "losses", ()))) for w in self._windows]
        return TrackerState(self.settings, pasts, self.labelled, self.misses)

    def learn(self, scores: Sequence[float], missed: bool) -> None:
        """Take in a row's scores, and whether the answer that it was given missed."""
        for window, score in zip(self._windows, scores, strict=True):
            window.add(score)
        self.labelled += 1
        self.misses += missed
        self._move()

    @property
    def allowance(self) -> Fraction | int:
        """B. Growing as a square root, it steadies the level, and its share of rows still falls."""
        alpha = self.settings.alpha
        if self._fixed_allowance is not None:
            return self._fixed_allowance
        return FIRST_ALLOWANCE + math.isqrt(self.labelled * alpha.numerator // alpha.denominator)

    def promise(self, noun: str) -> str:
        """Word the guarantee, for answers called `noun`."""
        allowed = None if self.settings.adapt == "none" else math.ceil(self.allowance)
        return _promise(noun, self.settings.alpha.as_integer_ratio(), allowed)

    @property
    def level(self) -> Fraction:
        return Fraction(*self._level())

    def _level(self) -> tuple[int, int]:
        """Return alpha · (1 − D / B) as a ratio. Whole numbers are far quicker than fractions."""
        part, whole = self.settings.alpha.as_integer_ratio()
        if self.settings.adapt == "none":
            return part, whole
        allowed, per = self.allowance.as_integer_ratio()
        excess = self.misses * whole - self.labelled * part
        return part * (allowed * whole - excess * per), allowed * whole * whole

    def _move(self) -> None:
        part, whole = self._level()
        each = Fraction(part, whole * self.settings.tails if part < whole else whole)
        self.thresholds = [window.threshold(each) for window in self._windows]


@lru_cache(maxsize=256)
def _promise(noun: str, ratio: tuple[int, int], allowance: int | None) -> str:
    alpha = Fraction(*ratio)
    if allowance is None:
        return (
            f"If the data does not drift, on average at least {percent(1 - alpha)} of the {noun} "
            "hold the truth. Drift among the recent rows can lower that."
        )
    return (
        f"However the data drifts, the {noun} miss at most {percent(alpha)} of the labelled rows, "
        f"plus {counted(allowance, 'row')}, plus the most that have awaited a label at once. "
        "Nothing is promised of any one row."
    )
