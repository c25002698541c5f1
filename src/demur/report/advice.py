"""What would accept more, as far as the hold-out can tell."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from demur.base.errors import DemurWarning, InputError
from demur.base.text import percent
from demur.inputs.strata import Groups, Segments
from demur.pipeline.holdout import HoldOutTable
from demur.report.content import Advice
from demur.report.outcome import Outcome
from demur.selection import Selector
from demur.selection.layout import Layout
from demur.selection.planning_forecast import Forecast, share_accepted

# Past these, the page would take longer than the run.
MOST_ROWS_TO_FORECAST = 50_000
MOST_SCORES_TO_REFINE = 5_000_000
LABELS_TIMES = 3
# A smaller gain is within the noise of these estimates.
FEWEST_POINTS = 2


def ways_to_accept_more(outcome: Outcome, table: HoldOutTable | None) -> Iterator[Advice]:
    holdout, levels, confidence = outcome.holdout, outcome.levels, outcome.confidence
    now, rows = share_accepted(holdout, levels, confidence), len(holdout.score)
    left = outcome.summary.abstained / max(outcome.summary.rows, 1)

    def worded(gain: float) -> str:
        points = round(100 * min(gain, left))
        return "no clear gain" if points < FEWEST_POINTS else f"about +{points} points"

    gain = ""
    if rows <= MOST_ROWS_TO_FORECAST:
        forecast = Forecast(holdout, holdout.seed)
        fewer, more = (forecast.estimate(n * rows, levels, confidence) for n in (1, LABELS_TIMES))
        gain = worded(more.mean - fewer.mean)
    how = (
        f"A hold-out {LABELS_TIMES} times as large, drawn at random. `demur plan` gives the curve."
    )
    yield Advice("More labels", how, gain)

    if len(holdout.layout) > 1:
        one = Layout(Groups.from_by(None, holdout.scoring.classes), Segments())
        merged = replace(holdout, layout=one, segment=np.zeros_like(holdout.segment))
        how = (
            f"One promise of {percent(min(levels))} over all rows, in place of one for each of "
            f"{len(holdout.layout):,} groups. Some groups may then err more. `--group` merges just "
            "the ones that you name."
        )
        gain = worded(share_accepted(merged, [min(levels)], confidence) - now)
        yield Advice("Merged groups", how, gain)

    if holdout.refinement is None:
        refined = _share_if_refined(outcome, table)
        how = "`--refine` learns a better score on part of the hold-out. The promise is the same."
        yield Advice("A refined score", how, "" if refined is None else worded(refined - now))

    if confidence is not None:
        how = "`demur decide` holds the error on average, which asks less than a rule does."
        yield Advice("Deciding whole batches", how, worded(share_accepted(holdout, levels) - now))


def _share_if_refined(outcome: Outcome, table: HoldOutTable | None) -> float | None:
    if table is None or len(table.values) * len(table.columns.scores) > MOST_SCORES_TO_REFINE:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DemurWarning)  # the run itself has given them
            refined = table.calibrate(Selector, refine=True, seed=outcome.holdout.seed).holdout
    except InputError:  # too few rows to learn from
        return None
    grouped = replace(refined, layout=outcome.holdout.layout)
    return share_accepted(grouped, outcome.levels, outcome.confidence)
