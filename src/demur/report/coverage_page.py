"""The page of a batch's sets or intervals."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from demur.base.levels import Level
from demur.base.text import counted, percent, share
from demur.base.wording import message, option
from demur.conformal.results import CoverageSummary
from demur.inputs.arrays import Mask
from demur.pipeline.running import FileResult
from demur.report import content
from demur.report.content import Advice, Content, Figure
from demur.report.plots import coverage as plots
from demur.review.rows import draw, pick_rows

SAMPLE_ROWS = 5_000
SAMPLE_SCORES = 2_000_000
MOST_FILES_SAMPLED = 16
# The levels of the curve, as multiples of the chosen one.
MULTIPLES = (0.25, 0.375, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3)

ON_THE_WHOLE = (
    "The promise is about the rows together.",
    "It says nothing of one row, and one kind of row may be covered less often than the whole.",
)
TRUE_WEIGHTS = (
    "The weights are right.",
    "They must tell how much likelier each row is in the batch. Estimated ones weaken the promise.",
)
IN_SAMPLE = " These rows set the threshold, so this is no independent check."


def coverage_content(result: Any) -> Content:
    """`result` holds sets or intervals, or is that of a job on tables which made them."""
    summary: CoverageSummary = result.summary
    found, is_sets = summary.overall, summary.kind == "sets"
    if is_sets:
        size = f"{found['mean_size']:.2f}" if found["rows"] else "-"
        answer = f"{counted(found['rows'], 'row')} narrowed to {size} labels on average"
        facts = [(size, "labels a set"), (share(found["single"], found["rows"]), "have just one")]
    else:
        size = summary.table_row(found)["mean width"]
        answer = summary.headline().removesuffix(".")
        facts = [(size, "wide on average"), (f"{found['infinite']:,}", "infinite")]
    settings, weighted, guarantee = {}, False, summary.guarantee
    if summary.thresholds is not None and guarantee is not None:
        calibration = summary.thresholds.calibration
        weighted = calibration.is_weighted
        labels = len(calibration.scores.values) // (1 if is_sets else len(guarantee.levels))
        facts.append((percent(1 - guarantee.alpha), f"covered at least, {guarantee.sense}"))
        facts.append((f"{labels:,}", "labelled rows checked"))
        settings = {"Method": "Split conformal prediction", "Alpha": percent(guarantee.alpha)}
    if isinstance(result, FileResult):
        settings["Method"] += f", on {result.calibrated.score_name}"
    said = {summary.headline(), summary.promise, summary.shift}
    return Content(
        kind="Prediction sets" if is_sets else "Prediction intervals",
        answer=answer if found["rows"] else "The batch has no rows",
        facts=facts,
        promise=summary.promise,
        shift=summary.shift,
        figures=list(_figures(result, summary)) if found["rows"] else [],
        details=[
            part for part in summary.paragraphs() if not isinstance(part, str) or part not in said
        ],
        advice_title="What would make the sets smaller"
        if is_sets
        else "What would make the intervals narrower",
        advice=list(_advice(summary)),
        assumptions=[
            TRUE_WEIGHTS if weighted else content.RANDOM_SAMPLE,
            content.NEVER_SEEN,
            content.TRUE_LABELS,
            ON_THE_WHOLE,
        ],
        settings=settings,
    )


def _advice(summary: CoverageSummary) -> Iterator[Advice]:
    strata, is_sets = summary.cells, summary.kind == "sets"
    how = "There are enough already. More would steady the coverage, but change the sizes little."
    if short := [stratum for stratum in strata if stratum["holdout_rows"] < stratum["rows_needed"]]:
        needed = max(stratum["rows_needed"] for stratum in short)
        how = f"{counted(len(short), 'group has', 'groups have')} under the {needed:,} it takes."
    yield Advice("More labels", how)
    if len(strata) > (1 if is_sets else len({stratum["group"] for stratum in strata})):
        yield Advice("Merged groups", "Fewer groups and segments leave more labels for each.")
    if is_sets:
        how = "Sharper probabilities give smaller sets, and `{}` gives the smallest."
        yield Advice("A better model", message(how, option("method", "lac")))
    else:
        how = "Give each row's expected error with `" + option("scale") + "`, or two quantiles in "
        how += "place of one prediction. Easy rows then get narrow intervals."
        yield Advice("Widths that adapt", how)


def _figures(result: Any, summary: CoverageSummary) -> Iterator[Figure]:
    is_sets = summary.kind == "sets"
    title = "Sizes of the sets" if is_sets else "The intervals"
    plot = plots.set_sizes if is_sets else plots.intervals
    if not isinstance(result, FileResult):
        yield Figure.of(title, "The batch's rows.", partial(plot, result))
        return
    assert result.batch is not None
    job, table, values = result.batch.job, result.holdout, _batch_sample(result)

    level, confidence = job.procedure.guarantee.alpha, job.procedure.guarantee.confidence

    def at(alpha: Level) -> Any:
        return result.calibrated.at(alpha, confidence).score(job.outputs(values))

    whole = len(values) == summary.counts.rows
    caption = "The batch's rows." if whole else f"{len(values):,} of the batch's rows, at random."
    yield Figure.of(title, caption, partial(plot, job.score(values)))

    alphas = [level * Fraction(times) for times in MULTIPLES if level * times < 1]
    measure = "mean_size" if is_sets else "mean_width"
    overall = (at(alpha).summary.overall for alpha in alphas)
    sizes = [np.nan if each[measure] is None else each[measure] for each in overall]
    curve = list(map(float, alphas)), sizes, MULTIPLES.index(1), measure.replace("_", " ")
    draw_curve = partial(plots.size_by_alpha, *curve)
    yield Figure.of(
        "What another alpha would give", content.EXPLORATORY, draw_curve, exploratory=True
    )

    # A weighted hold-out is unlike the batch on purpose, so its coverage would mislead.
    if table is None or result.calibrated.calibration.is_weighted:
        return
    rows = table.values[draw(len(table.values), _sample_rows(result), 0)]
    labelled = job.score(rows), rows[table.columns.label or ""]
    coverage = partial(plots.coverage, *labelled, alpha=level)
    if is_sets:
        caption = "The hold-out's rows, with 95% intervals. `{}` covers each class."
        caption = message(caption, option("by", "class"))
        by_class = partial(coverage, segments=labelled[1])
        yield Figure.of("Coverage by true class", caption + IN_SAMPLE, by_class)
    else:
        caption = "Hold-out rows, with their true values."
        yield Figure.of("How they fit known values", caption, partial(plots.intervals, *labelled))
    caption = "The hold-out's rows, with 95% intervals." + IN_SAMPLE
    if segment := result.columns.inputs.get("segments"):
        by_segment = partial(coverage, segments=rows[list(segment)])
        yield Figure.of("Coverage by segment", caption, by_segment)
    else:
        top = result.columns.matrix(rows)
        along = pl.Series(*(("top score", top.max(1)) if is_sets else ("prediction", top.mean(1))))
        yield Figure.of(f"Coverage by {along.name}", caption, partial(coverage, feature=along))


def _sample_rows(result: FileResult) -> int:
    return max(100, min(SAMPLE_ROWS, SAMPLE_SCORES // result.columns.width))


def _batch_sample(result: FileResult) -> pl.DataFrame:
    """Read a random few of the batch's rows again: of many files, from a few spread among them."""
    assert result.batch is not None
    every = result.batch.sources
    sources = every[:: -(-len(every) // MOST_FILES_SAMPLED)]
    chance = _sample_rows(result) / (result.summary.counts.rows * len(sources) / len(every))
    random = np.random.default_rng(0)

    def choose(values: pl.DataFrame, _: int) -> Mask:
        return np.asarray(random.random(len(values)) < chance)

    return pick_rows(sources, result.columns.needed(), choose).values
