"""The jobs on tables. Each reads a batch of any size, and writes it with some columns added.

`holdout` is a labelled table, a saved file, or a calibrated object. A table is a path, a folder,
a pattern or a URL, a frame of Polars (lazy too), pandas or Dask, or a list of these. With no
`output` nothing is written, and the result's `to_frame()` gives the rows. `options` are the
fields of `Options`.
"""

from collections.abc import Mapping
from typing import Any

import demur
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.inputs.strata import Alpha, By
from demur.io import paths
from demur.io.reading import Tables
from demur.pipeline.batch import FileResult, run
from demur.pipeline.calibrating import calibrate, is_saved, labelled_for, open_batch
from demur.pipeline.job import Apply, Decide, DecideWithSets, Job, Predict
from demur.pipeline.options import Options


def decide_file(
    holdout: Tables,
    batch: Tables,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    by: By = None,
    refine: bool = False,
    seed: int | None = None,
    guard: bool = True,
    set_alpha: Level | None = None,
    set_method: Any = None,
    allow_shift: bool = False,
    **options: Any,
) -> FileResult:
    """Accept or abstain on each row, as `Selector.decide` would on the whole batch at once."""
    chosen = Options(**options)
    sources = open_batch(batch, holdout, chosen)
    if set_alpha is None and set_method is not None:
        raise InputError("--set-method goes with --sets, the level of the abstained rows' sets.")
    if set_alpha is not None and not is_saved(holdout):
        set_method = set_method or "lac"
    settings = {"by": by, "refine": refine or None, "sets": set_method, "seed": seed}
    origin = calibrate(demur.Selector, holdout, sources[0], chosen, **settings)
    levels = {"alpha": alpha, "guard": guard}
    job: Job = Decide(origin.made, origin.columns, levels, allow_shift)
    if set_alpha is not None:
        job = DecideWithSets(
            origin.made, origin.columns, levels | {"set_alpha": set_alpha}, allow_shift
        )
    return run(job, origin, sources, output, chosen)


def rule_file(
    holdout: Tables,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    confidence: Level = 0.9,
    by: By = None,
    refine: bool = False,
    seed: int | None = None,
    **options: Any,
) -> FileResult:
    """Make a rule, as `Selector.rule` does, and save it with the names of its columns."""
    chosen = Options(**options)
    if output is not None and not is_saved(output):
        raise InputError(f"A rule is saved as JSON, so {output} must end in .json.")
    origin = calibrate(
        demur.Selector, holdout, None, chosen, by=by, refine=refine or None, seed=seed
    )
    rule = origin.made.rule(alpha, confidence=confidence)
    rule.model_name = origin.made.model_name
    if output is not None:
        paths.refuse_overwrite(output, origin.files)
        origin.save(rule, output, chosen)
    written = None if output is None else str(output)
    return FileResult(rule, rule, origin.columns, origin.holdout, origin.files, written)


def apply_file(
    rule: Any,
    batch: Tables,
    output: FilePath | None = None,
    *,
    allow_shift: bool = False,
    **options: Any,
) -> FileResult:
    """Accept or abstain on each row by a rule: a `Rule`, or the path of a saved one."""
    if not is_saved(rule):
        raise InputError(
            "The first input must be a rule, such as the rule.json that demur rule writes."
        )
    chosen = Options(**options)
    sources = open_batch(batch, rule, chosen)
    origin = calibrate(demur.Rule, rule, sources[0], chosen)
    return run(Apply(origin.made, origin.columns, {}, allow_shift), origin, sources, output, chosen)


def sets_file(
    holdout: Tables,
    batch: Tables,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    confidence: Level | None = None,
    method: Any = None,
    by: By = None,
    class_weights: Mapping[Any, float] | None = None,
    allow_empty: bool = False,
    randomize: bool = False,
    seed: int | None = None,
    allow_shift: bool = False,
    **options: Any,
) -> FileResult:
    """Give each row a set of labels, as `SetPredictor.predict` does."""
    chosen = Options(**options)
    if class_weights and chosen.weight:
        raise InputError("Give a weight for each row or for each class, not both.")
    sources = open_batch(batch, holdout, chosen)
    settings = {"method": method, "by": by, "weights": class_weights, "seed": seed}
    switches = {"allow_empty": allow_empty or None, "randomize": randomize or None}
    origin = calibrate(demur.SetPredictor, holdout, sources[0], chosen, **settings, **switches)
    job = Predict(
        origin.made, origin.columns, {"alpha": alpha, "confidence": confidence}, allow_shift
    )
    return run(job, origin, sources, output, chosen)


def intervals_file(
    holdout: Tables,
    batch: Tables,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    confidence: Level | None = None,
    symmetric: bool = True,
    bounds: tuple[float | None, float | None] | None = None,
    allow_shift: bool = False,
    **options: Any,
) -> FileResult:
    """Give each row an interval, as `IntervalPredictor.predict` does."""
    chosen = Options(**options)
    sources = open_batch(batch, holdout, chosen)
    settings = {"symmetric": None if symmetric else False, "bounds": bounds}
    origin = calibrate(demur.IntervalPredictor, holdout, sources[0], chosen, **settings)
    job = Predict(
        origin.made, origin.columns, {"alpha": alpha, "confidence": confidence}, allow_shift
    )
    return run(job, origin, sources, output, chosen)


def check_file(
    saved: Any,
    labelled: Tables,
    *,
    alpha: Alpha | None = None,
    confidence: Level | None = None,
    significance: Level = 0.01,
    **options: Any,
) -> FileResult:
    """Test a calibrated object, or a saved one, on new labels, as `demur.check` does."""
    origin, table = labelled_for(saved, labelled, Options(**options))
    settings: dict[str, Any] = {"confidence": confidence, "significance": significance}
    with table.explaining():
        rows = table.columns.arguments(table.values)
        found = demur.check(origin.made, table.scores, table.y, alpha, **settings, **rows)
    return FileResult(origin.made, found, table.columns, table, [*origin.files, *table.files], None)
