"""The flags of `demur campaign`. Its command "start" calls `campaign_start_file`, and so on."""

from functools import partial

from demur.cli.commands import FILES, OUTPUT, SHEET, add_command
from demur.cli.flags import (
    argument,
    arguments,
    column,
    columns,
    flag,
    level,
    listed,
    of_files,
    sheets,
    switch,
)

PREFIX = "campaign_"
HELP = "Label a whole pool with the fewest labels from people, and certify the result."

TABLE = "A .csv, .tsv, .parquet, .jsonl or .xlsx."
STATE = argument("The file that demur campaign start wrote.")
MOVED = of_files("Where the pool went, if it moved. Repeatable.", multiple=True, metavar="PATH")
written = partial(flag, required=True, metavar="FILE")

CAMPAIGN = {
    "alpha": level("The share of all labels that may be wrong, as 2%."),
    "recall": level("In place of --alpha, the share of the class --positive to find, as 95%."),
    "positive": flag("That class; or the one whose probability a lone score is.", metavar="CLASS"),
    "confidence": level("How sure the certificate is.", default="95%"),
    "classes": flag("The labels that reviewers are offered. They may add more.", **listed),
    "open_ended": flag(
        "The model gives values, such as transcripts, not classes. By default, if many are unique.",
        "--open-ended/--no-open-ended",
        default=None,
    ),
    "within": flag("Its numbers are right this near to the answer: 2.5 or 10%.", metavar="AMOUNT"),
    "second_opinions": switch(
        "Ask another reviewer where an answer differs from the model's.", "--second-opinions"
    ),
    "embed": flag("A sentence model to read the texts with.", metavar="NAME_OR_FOLDER"),
    "text": columns("The text to learn from."),
    "features": columns("Numbers, categories or embeddings to learn from, as a,b or 'x_*'."),
    "score": columns("A model's scores, as 'prob_*', or its confidence. Once for each model."),
    "predicted": columns("A model's or an LLM's labels. Once for each model."),
    "known": column("Labels that exist already. They are taken as answers."),
}

add_command(
    "campaign_start",
    "Begin to label a pool.",
    f"by group segment seed {FILES}",
    pool=arguments("The rows to label: files, folders or patterns, as one table."),
    output=written("The campaign's file, as job.demur.", *OUTPUT),
    **CAMPAIGN,
    columns=columns("What reviewers see. By default, all but labels, scores and embeddings."),
)
add_command(
    "campaign_next",
    "Write the rows that need an answer now. Once it is done, write nothing.",
    "encoding sheet",
    state=STATE,
    output=written(SHEET, *OUTPUT),
    pool=MOVED,
)
add_command(
    "campaign_answer",
    "Take in the sheets that came back: in any order, in parts, or corrected.",
    "encoding",
    state=STATE,
    sheets=sheets("The sheets, or exports of Label Studio."),
    reviewer=flag("Who answered, where a sheet does not say.", metavar="NAME"),
    new_labels=flag(
        "Take this as a new class, though it looks like a slip. Repeatable.",
        "--new-label",
        multiple=True,
        metavar="LABEL",
    ),
    revert=switch("Take answers even if they were given before and corrected since.", "--revert"),
)
add_command("campaign_status", "Show the labels spent, and those still needed.", "", state=STATE)
add_command(
    "campaign_export",
    "Write the pool with every row's label, and who gave it.",
    "report encoding sheet",
    state=STATE,
    output=written(TABLE, *OUTPUT),
    pool=MOVED,
)
add_command(
    "campaign_predict",
    "Label later rows with the campaign's model. This promises nothing.",
    FILES,
    state=STATE,
    batch=arguments("Rows with the pool's columns."),
    output=written(TABLE, *OUTPUT),
    pool=MOVED,
)
add_command(
    "campaign_rehearse",
    "Run a whole campaign with a column of labels in place of people, to see its cost.",
    f"by group segment seed report {FILES}",
    pool=arguments("Rows that all have labels."),
    label=flag("The column that answers.", metavar="COLUMN"),
    correct=flag("In its place, one that marks the model right or wrong.", metavar="COLUMN"),
    **CAMPAIGN,
)
