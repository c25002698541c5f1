"""A cascade from two hold-out tables, or from a saved file in their place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from demur.base.errors import InputError
from demur.base.wording import option
from demur.inputs.labels import Labels
from demur.inputs.outputs import OutputFormat
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import Needed, Source
from demur.pipeline.calibrating import Calibrated, in_order_of, saved_columns
from demur.pipeline.cascade import costly
from demur.pipeline.columns import read_columns
from demur.pipeline.finding.finder import Finder
from demur.pipeline.holdout import read_holdout
from demur.pipeline.labelled_rows import as_ids
from demur.pipeline.options import TableOptions, given
from demur.pipeline.roles import ColumnRoles
from demur.selection.cascade.answers import Answers, format_of
from demur.selection.cascade.cascade import Cascade


def costly_options(
    options: TableOptions, predicted: str | None, score: Any, logits: bool
) -> TableOptions:
    """Return how to read the costly model's tables."""
    named = {key: own for key, own in (("predicted", predicted), ("score", score)) if own}
    return TableOptions(named, options.reading, logits=logits, within=options.within)


def from_tables(
    holdout: Tables,
    second: Tables,
    batch: Source,
    options: TableOptions,
    of_costly: TableOptions,
    **settings: Any,
) -> Calibrated[Cascade]:
    ours, theirs = (open_tables(own, options.reading, "hold-out") for own in (holdout, second))
    plain = options if options.truth_file is not None else replace(options, id=None)
    table = read_holdout(ours, plain, batch=batch)
    if (truth := table.y) is None:
        problem = "A cascade judges two models, so it needs the truth and not one model's marks."
        raise InputError(problem, "Name it with " + option("label") + ".")
    id, their_id = costly.ids_of(ours[0], theirs[0], options.id)
    ids = as_ids(read_columns(table.sources, Needed(labels=[id]))[0][id])
    costly.refuse_unclear(ids, table.name)
    first, found = table.columns, costly.find_columns(theirs, their_id, ids, truth, of_costly)
    if (classes := first.classes or found.classes) is not None:
        found = in_order_of(Labels(classes), found, theirs[0].name)

    values = read_columns(theirs, costly.with_id(found.needed(), their_id))[0]
    outputs = costly.outputs_in(values, found)
    values = values.filter(
        Answers.read(format_of(outputs, "costly", classes, False), outputs).given
    )
    costly.refuse_unclear(their_ids := as_ids(values[their_id]), theirs[0].name)
    values = values[costly.places_among(ids, their_ids)]
    logits: Any = first.logits
    if first.logits != found.logits:
        logits = "cheap" if first.logits else "costly"
    with first.locating(table.name, table.place):
        cascade = Cascade(
            costly.outputs_in(table.values, first),
            costly.outputs_in(values, found),
            truth,
            within=first.within,
            classes=classes,
            segments=first.row_inputs(table.values).get("segments"),
            logits=logits,
            **given(settings),
        )
    cascade.costly_columns, cascade.id_names = found, f"{id}={their_id}"
    return Calibrated(cascade, first, [*table.files, *files_of(theirs)], table)


@dataclass(frozen=True)
class _CostlyModel:
    """What `saved_columns` needs to know of a model."""

    format: OutputFormat
    table_columns: object
    kind = staticmethod(Cascade.kind)


def costly_columns(
    cascade: Cascade, sources: Sequence[Source], options: TableOptions
) -> ColumnRoles:
    model = _CostlyModel(cascade.costly_format, cast(Any, cascade.costly_columns))
    return saved_columns(model, Finder(sources[0], options, labelled=False))
