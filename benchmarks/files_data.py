"""Made-up outputs of a classifier and a regressor, as files of any size."""

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from benchmarks.simulated import simulated_probabilities

BLOCK_ROWS = 1_000_000


def class_scores(rows, seed, classes=10):
    """Return float32 probabilities, and labels drawn from them."""
    scores, labels = simulated_probabilities(rows, classes, 6, seed)
    return pl.DataFrame(scores, [f"prob_{k}" for k in range(classes)]).with_columns(label=labels)


def better(frame):
    """Return `class_scores` as a costlier model would give them: a little nearer to the truth."""
    return frame.with_columns(
        pl.col(name) * 0.9 + 0.1 * (pl.col("label") == number)
        for number, name in enumerate(frame.columns[:-1])
    )


def confidences(rows, seed):
    """Return a text label and a confidence of two decimals, as a language model gives."""
    rng = np.random.default_rng(seed)
    names = pl.Series(["billing", "delivery", "refund", "account", "other"])
    confidence = rng.beta(5, 1, rows).round(2)
    said = rng.integers(len(names), size=rows)
    truth = (said + (rng.random(rows) > confidence)) % len(names)
    return pl.DataFrame({"predicted": names[said], "confidence": confidence, "label": names[truth]})


def label_pairs(rows, seed):
    """Return a text, and the three likeliest of ten labels as a pipeline gives them."""
    scores, labels = simulated_probabilities(rows, 10, 6, seed)
    top = np.argsort(-scores, axis=1)[:, :3]
    names = pl.Series([f"topic {k}" for k in range(10)])
    pairs = [
        pl.struct(label=names[own], score=pl.Series(scores[np.arange(rows), own])) for own in top.T
    ]
    text = pl.format("The message number {} of this batch.", pl.int_range(rows))
    return pl.select(text=text, output=pl.concat_list(pairs), label=names[labels])


def chat_replies(rows, seed):
    """Return the same as a batch file of chat completions, with labels of two tokens."""
    pairs = pl.col("output").list
    best, rival = pairs.first().struct, pl.element().struct
    rivals = pairs.eval(pl.struct(token=rival["label"], logprob=rival["score"].log()))
    tokens = pl.concat_list(
        pl.struct(token=pl.lit("topic"), logprob=pl.lit(0, pl.Float32), top_logprobs=rivals),
        pl.struct(
            token=best["label"].str.slice(5), logprob=best["score"].log(), top_logprobs=rivals
        ),
    )
    message = pl.struct(role=pl.lit("assistant"), content=best["label"])
    choice = pl.struct(index=0, message=message, logprobs=pl.struct(content=tokens))
    response = pl.struct(status_code=200, body=pl.struct(choices=pl.concat_list(choice)))
    return label_pairs(rows, seed).select("text", "label", response=response)


def predictions(rows, seed):
    """Return a regressor's prediction beside nine features."""
    values = np.random.default_rng(seed).standard_normal((rows, 11), np.float32)
    values[:, -1] += values[:, -2]
    return pl.DataFrame(values, [*(f"x{k}" for k in range(9)), "prediction", "label"])


def write_batch(make, rows, path):
    """Write unlabelled rows without holding them all. Two blocks take turns."""
    blocks = [make(min(rows, BLOCK_ROWS), seed).drop("label") for seed in (1, 2)]

    def frames(*_):
        for number, start in enumerate(range(0, rows, BLOCK_ROWS)):
            yield blocks[number % 2].head(rows - start)

    stream = register_io_source(frames, schema=blocks[0].schema)
    getattr(stream, {".csv": "sink_csv", ".jsonl": "sink_ndjson"}.get(path.suffix, "sink_parquet"))(
        path
    )
