"""The shapes that a model's outputs come in, each brought to a matrix or a label and a score.

Every step here is a fixed function of one row, so none bears on a guarantee.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.inputs.arrays import Codes, Floats, Integers
from demur.inputs.labels import Labels

Kind = Literal[
    "columns",
    "one class",
    "lowest",
    "top list",
    "words",
    "list",
    "pairs",
    "votes",
    "chat",
    "ranking",
]

# Each line is one degree of confidence, from the lowest.
_DEGREES = (
    "none, no confidence, unknown, guess",
    "very low, very unsure, very uncertain",
    "low, unsure, uncertain, not sure, not confident, weak",
    "medium low, low medium, somewhat low",
    "medium, med, mid, moderate, average, somewhat confident, somewhat sure, possible",
    "medium high, somewhat high, fairly confident, fairly sure, likely, probable",
    "high, confident, sure, strong",
    "very high, very confident, highly confident, very sure, very likely, almost certain",
    "certain, absolute, definite, extremely high",
)
CONFIDENCE_WORDS = tuple(
    (word, rank) for rank, words in enumerate(_DEGREES, 1) for word in words.split(", ")
)
SMALLEST_SHARE = 1e-12


@dataclass(frozen=True)
class OutputShape:
    """How the columns of the scores are laid out.

    Attributes:
        kind: "columns": a number in each. "one class": a probability beside a predicted label.
            "lowest": a confidence for each field, of which the
            lowest counts. "top list": log-probabilities, empty for a class outside the top few.
            "words": a confidence such as "high". "list": a number for each class, in order.
            "pairs": a list of numbers, each for the label at the same place in `keys`, or else for
            its position. "votes": sampled answers. "chat": the choices of a chat completion.
            "ranking": any one number that rows are flagged by.
        holders: The table's own columns that nested outputs lie in.
        ranks: The rank of each word.
        samples: How many answers a row usually has. One with fewer must not look surer.
        reply_key: The answer's key, where a reply is a JSON object.
        spellings: The truth's name for each of the model's labels, where they differ.
        is_reversed: Whether a lower score is surer.
    """

    kind: Kind = "columns"
    keys: str | None = None
    holders: tuple[str, ...] = ()
    ranks: tuple[tuple[str, int], ...] = ()
    samples: int = 0
    reply_key: str | None = None
    spellings: tuple[tuple[str, str], ...] = ()
    is_reversed: bool = False

    def respelled(self, labels: pl.Series) -> pl.Series:
        if not self.spellings:
            return labels
        texts, own = labels.cast(pl.String), Labels(said for said, _ in self.spellings)
        codes = {text: own.code(text) for text in texts.unique()}
        return texts.replace({text: self.spellings[at][1] for text, at in codes.items() if at >= 0})


def plain_words(texts: pl.Series) -> pl.Series:
    """Return what "Very_high" and "very high confidence." share."""
    spaced = texts.cast(pl.String).str.to_lowercase().str.replace_all(r"[\W_]+", " ")
    return spaced.str.strip_chars().str.strip_suffix(" confidence")


def word_ranks(texts: pl.Series, ranks: Sequence[tuple[str, int]]) -> pl.Series:
    """Return each word's rank, or null for any other text."""
    table = dict(
        zip(plain_words(pl.Series([w for w, _ in ranks])), [r for _, r in ranks], strict=True)
    )
    return plain_words(texts).replace_strict(table, default=None, return_dtype=pl.Float64)


def list_matrix(lists: pl.Series, width: int) -> pl.Series:
    """Return lists of `width` numbers as an array. An empty one has no scores."""
    if isinstance(lists.dtype, pl.Array) and lists.dtype.size == width:
        return lists
    lists = as_lists(lists)
    lengths = lists.list.len()
    for row in ((lengths != width) & (lengths > 0)).arg_true().head(1):
        raise InputError(
            f"{lists.name!r} has {lengths[row]:,} scores for {width:,} classes."
        ).in_row(row)
    return (
        lists.to_frame("")
        .select(pl.when(lengths > 0).then(pl.first()))
        .to_series()
        .list.to_array(width)
    )


def as_lists(cells: pl.Series) -> pl.Series:
    return cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells


def items(lists: pl.Series) -> tuple[Integers, pl.Series]:
    """Return the items of some lists end to end, after the row of each."""
    lengths = (lists := as_lists(lists)).list.len().fill_null(0)
    rows = np.repeat(np.arange(len(lists)), lengths.to_numpy())
    return rows, lists.explode(empty_as_null=False, keep_nulls=False)


def paired(labels: pl.Series | None, scores: pl.Series) -> pl.DataFrame:
    """Return a `row`, a `label` and a `score` for each pair. With no labels, positions stand in."""
    rows, numbers = items(scores)
    if labels is None:
        names = pl.Series(np.arange(len(rows)) - np.searchsorted(rows, rows))
    else:
        lengths = (as_lists(own).list.len().fill_null(0) for own in (labels, scores))
        for row in (next(lengths) != next(lengths)).arg_true().head(1):
            raise InputError(f"{labels.name!r} and {scores.name!r} differ in length.").in_row(row)
        names = items(labels)[1]
    return pl.DataFrame({"row": rows, "label": names, "score": numbers}).drop_nulls()


def votes_of(rows: Integers, texts: pl.Series, samples: int) -> pl.DataFrame:
    """Return pairs of each answer and its share of a row's samples, or of `samples` if more."""
    text = pl.col("label").str.strip_chars()
    votes = pl.DataFrame({"row": rows, "label": texts}).with_columns(
        text, of=pl.len().over("row").clip(samples)
    )
    by_answer = votes.filter(text != "").group_by(
        "row", key=text.str.to_lowercase(), maintain_order=True
    )
    return by_answer.agg(pl.col("label").first(), score=pl.len() / pl.col("of").first())


def top_pair(
    pairs: pl.DataFrame, rows: int, of_logits: bool = False
) -> tuple[pl.Series, pl.Series]:
    """Return each row's best label and its score. Of labels that tie, the first listed wins."""
    row, score = pairs["row"].to_numpy(), pairs["score"].to_numpy()
    best = np.full(rows, -np.inf, score.dtype)
    with np.errstate(invalid="ignore"):
        np.maximum.at(best, row, score)
    place = np.full(rows, len(row))
    np.minimum.at(place, row[tops := np.flatnonzero(score == best[row])], tops)
    if of_logits:
        with np.errstate(invalid="ignore", divide="ignore"):
            best = 1 / np.bincount(row, np.exp(score - best[row]), rows)
    labels = pairs["label"].extend_constant(None, 1).gather(place)
    return labels, pl.Series(np.where(place < len(row), best, np.nan))


def pair_matrix(pairs: pl.DataFrame, rows: int, classes: Labels, logs: bool) -> Floats:
    """Return a score for each class. A row whose best label is no class has none."""
    codes: Codes = classes.encode(pairs["label"], "labels")
    known, score = codes >= 0, pairs["score"].to_numpy()
    places = pairs["row"].to_numpy()[known], codes[known]
    matrix = np.full((rows, len(classes)), -np.inf if logs else 0, score.dtype)
    is_listed = np.zeros(matrix.shape, bool)
    is_listed[places] = True
    with np.errstate(invalid="ignore", divide="ignore"):
        add: Any = np.logaddexp if logs else np.add  # " yes" and "Yes" are one class
        add.at(matrix, places, score[known])
        if len(short := np.flatnonzero(~is_listed.all(axis=1))):
            own = np.where(is_listed[short], matrix[short], np.nan)
            own = with_unlisted(own) if logs else np.exp(with_unlisted(np.log(own)))
            matrix[short] = own if logs else own / own.sum(axis=1, keepdims=True)
    matrix[classes.encode(top_pair(pairs, rows)[0], "labels") < 0] = np.nan
    return matrix


def with_unlisted(logs: Floats) -> Floats:
    """Share what a row's log-probabilities leave among its gaps, but give none more than a listed.

    >>> np.exp(with_unlisted(np.log([[0.6, 0.3, np.nan, np.nan]]))).round(2)
    array([[0.6 , 0.3 , 0.05, 0.05]])
    """
    gaps = np.isnan(logs)
    left = np.maximum(1 - np.nansum(np.exp(np.minimum(logs, 0)), axis=1), SMALLEST_SHARE)
    each = np.minimum(np.log(left / np.maximum(gaps.sum(axis=1), 1)), np.fmin.reduce(logs, axis=1))
    return np.where(gaps, each[:, None].astype(logs.dtype), logs)
