"""demur merge"""

from fractions import Fraction
from typing import Annotated, Any

from typer import Argument, Option

from demur.cli import options as o
from demur.cli.command import command

# A sample's batch has no record beside it, so its columns may need naming again.
BATCH_COLUMNS = {
    name: o.DECISION_COLUMNS[name]
    for name in ("predicted", "score", "classes", "positive", "logits")
}


@command(BATCH_COLUMNS, {name: o.READING[name] for name in ("encoding", "decimal", "sheet")})
def merge(
    table: Annotated[
        str, Argument(help="The decisions that were reviewed, or the batch that was sampled.")
    ],
    reviews: Annotated[
        list[str], Argument(help="The workbooks that came back, or exports of Label Studio.")
    ],
    output: Annotated[
        str,
        Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .parquet, .jsonl or .xlsx."),
    ],
    new_label: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Take this answer, though it is no class. Repeatable."),
    ] = None,
    confidence: Annotated[Fraction, o.level_option("That of the audit's interval.")] = "95%",  # type: ignore[assignment]
    rest: Annotated[
        str | None, Option(metavar="FILE", help="After a sample, write the batch's other rows.")
    ] = None,
    **options: Any,
) -> Any:
    """Join people's answers to the decisions, or make a hold-out of a labelled sample."""
    from demur.review.merge import merge_file

    return merge_file(
        table,
        reviews,
        output,
        new_labels=new_label or (),
        confidence=confidence,
        rest=rest,
        **options,
    )
