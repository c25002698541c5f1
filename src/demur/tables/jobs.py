"""The jobs on tables. Each reads a batch of any size, and writes it with some columns added.

`holdout` is a labelled table, a saved file, or a calibrated object. A table is a path, a folder,
a pattern or a URL, a frame of Polars (lazy too), pandas or Dask, or a list of these. With no
`output` nothing is written, and the result's `to_frame()` gives the rows. `options` are the
fields of `Options`.
"""

from collections.abc import Mapping
from typing import Any

import polars as pl

import demur
from demur.core.atomic import FilePath
from demur.core.errors import InputError
from demur.core.grouping import Alpha, By
from demur.core.levels import Level
from demur.tables import paths
from demur.tables.calibrating import calibrate, is_saved
from demur.tables.engine import Job
from demur.tables.options import Options
from demur.tables.reading import Tables, open_tables
from demur.tables.running import FileResult, run

PREFIX = "demur_"


def _added(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.drop("score", strict=False).rename({"predicted": "suggestion"}, strict=False)
    return frame.rename(lambda name: PREFIX + name)


class Decide(Job):
    def answer(self, values: pl.DataFrame) -> pl.DataFrame:
        settings = {"counts": self.counts, "allow_shift": True, **self.settings}
        return _added(self.call(self.calibrated.decide, values, **settings).to_frame())


class Apply(Job):
    def answer(self, values: pl.DataFrame) -> pl.DataFrame:
        return _added(self.call(self.calibrated.decide, values).to_frame())


class Predict(Job):
    def count(self, values: pl.DataFrame) -> Any:
        return self.call(self.calibrated.count, values, **self.settings)

    def answer(self, values: pl.DataFrame) -> pl.DataFrame:
        return _added(self.call(self.calibrated.predict_block, values, **self.settings).to_frame())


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
    allow_shift: bool = False,
    **options: Any,
) -> FileResult:
    """Accept or abstain on each row, as `Selector.decide` would on the whole batch at once."""
    chosen = Options(**options)
    sources = open_tables(batch, chosen)
    origin = calibrate(
        demur.Selector, holdout, sources[0], chosen, by=by, refine=refine or None, seed=seed
    )
    origin.made.holdout.layout.groups.levels(alpha)  # refuse a bad level before the long pass
    job = Decide(origin.made, origin.columns, {"alpha": alpha, "guard": guard}, allow_shift)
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
    sources = open_tables(batch, chosen)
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
    sources = open_tables(batch, chosen)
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
    sources = open_tables(batch, chosen)
    settings = {"symmetric": None if symmetric else False, "bounds": bounds}
    origin = calibrate(demur.IntervalPredictor, holdout, sources[0], chosen, **settings)
    job = Predict(
        origin.made, origin.columns, {"alpha": alpha, "confidence": confidence}, allow_shift
    )
    return run(job, origin, sources, output, chosen)
