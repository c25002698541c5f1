"""A selector from a table that may be unlike the batch: by weights, or by how it was drawn."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, cast

import numpy as np

import demur
from demur.inputs.outputs import ModelOutputs
from demur.io.reading import Tables
from demur.io.source import Source, walk
from demur.pipeline.calibrating import Calibrated, HoldOutSource, calibrate, is_saved
from demur.pipeline.finding.sample import Sample
from demur.pipeline.holdout import LabelledTable, read_holdout
from demur.pipeline.marked_samples import RATE, SAMPLE
from demur.pipeline.options import TableOptions, given, weighing_classes
from demur.selection.selector import Selector
from demur.selection.weighting import Weighting
lazy from demur.selection.class_shares import with_estimated_shares

# With any of these, a stratified sample's extra rows cannot count.
_NEED_A_PLAIN_SAMPLE = {"refine", "class_shares", "estimate_shares"}


def selector_for(
    holdout: HoldOutSource,
    batch: Sequence[Source],
    options: TableOptions,
    class_weights: Mapping[Any, float] | None = None,
    **settings: object,
) -> Calibrated[Selector]:
    """Calibrate with those `settings` that are not None, or take a saved selector as it is."""
    settings = given(settings) | ({"weights": class_weights} if class_weights else {})
    takes_extra = "by" in settings and not settings.keys() & _NEED_A_PLAIN_SAMPLE
    estimates, first = settings.pop("estimate_shares", False), next(iter(batch), None)
    with weighing_classes(class_weights, options):
        if is_saved(holdout):
            origin = calibrate(demur.Selector, holdout, first, options, **settings)
        else:
            table = read_holdout(cast(Tables, holdout), options, "decisions", first)
            origin = _from_table(table, first, takes_extra, settings)
    if not estimates:
        return origin
    made = copy(origin.made)
    made.holdout = with_estimated_shares(made.holdout, _blocks(origin, batch))
    return replace(origin, made=made)


def _from_table(
    table: LabelledTable, batch: Source | None, takes_extra: bool, settings: dict[str, object]
) -> Calibrated[Selector]:
    made = None
    if takes_extra and (whole := table.with_extra):
        made = whole.calibrate(demur.Selector, **settings | {"sampled_by_group": True})
        made, table = (made, whole) if _is_even_in_each_group(made, whole) else (None, table)
    made = made or table.calibrate(demur.Selector, **settings)
    columns, weighting = table.columns, made.holdout.weighting
    if weighting and columns.weight and _lacks_weights(batch, columns.weight, weighting):
        weighting.check_bound_is_known()
        inputs = {key: own for key, own in columns.inputs.items() if key != "weights"}
        columns = replace(columns, inputs=inputs)
    return Calibrated(made, columns, table.files, table)


def _lacks_weights(batch: Source | None, column: str, weighting: Weighting) -> bool:
    """A rule has no batch yet, and asks for weights only if it needs them."""
    return not weighting.is_cap if batch is None else not Sample.start_of(batch).has(column)


def _is_even_in_each_group(selector: Selector, table: LabelledTable) -> bool:
    """Tell whether the rows at the higher rate are one group, by the labels of today's model."""
    values, columns, holdout = table.values, table.columns, selector.holdout
    is_extra = values[SAMPLE].cast(str).str.starts_with("extra").fill_null(False)
    if len(rates := values[RATE].filter(is_extra).unique().drop_nulls()) != 1:
        return False
    is_rare = values[RATE].eq_missing(rates[0]).to_numpy()
    outputs = holdout.format.read(columns.matrix(values), columns.row_inputs(values))
    rows = holdout.place(outputs).rows
    of_label = holdout.strata.groups.of_labels(len(rows.labels))
    rare = np.unique(rows.predicted[is_rare])
    if len(rare) != 1 or rare[0] < 0 or (rows.predicted[~is_rare] == rare[0]).any():
        return False
    # Where classes are open, the group of the rest takes in any that a batch may bring.
    return bool((of_label == of_label[rare[0]]).sum() == 1)


def _blocks(origin: Calibrated[Selector], batch: Sequence[Source]) -> Iterator[ModelOutputs]:
    columns = origin.columns
    for source, _, block, values, _ in walk(batch, columns.needed(), every_cell=False):
        with columns.locating(source.name, block.place):
            outputs = origin.made.format.read(columns.matrix(values), columns.row_inputs(values))
        yield outputs
