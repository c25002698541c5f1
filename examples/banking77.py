"""The job of docs/tutorial.md on real bank messages: a model, and a stand-in for reviewers.

    python examples/banking77.py predict --data banking_data
    demur plan --alpha 2% --batch messages.csv --sample 1500 -o sample.xlsx
    python examples/banking77.py answer sample.xlsx --data banking_data
    demur merge messages.csv sample.xlsx -o holdout.csv --rest batch.csv
    demur decide holdout.csv batch.csv --alpha 2% -o decisions.csv --report report.html
    demur review decisions.csv -o review.xlsx --audit 300
    python examples/banking77.py answer review.xlsx --data banking_data
    demur merge decisions.csv review.xlsx -o labels.csv

A campaign on the same messages needs no model:

    demur campaign rehearse 'banking_data/*.csv' --label category --alpha 2%

Banking77 is by PolyAI (Casanueva et al. 2020), under CC BY 4.0, and is the folder banking_data of
https://github.com/PolyAI-LDN/task-specific-datasets. `--data` is the folder that holds its
train.csv and test.csv, or one file with the columns text and category.

Needs torch, transformers and openpyxl.
"""

import argparse
import hashlib
from pathlib import Path

import numpy as np
import polars as pl

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TRAINING_ROWS = 4_000
SLICE_ROWS = 1_000


def read_messages(data: Path) -> pl.DataFrame:
    """Pool and shuffle the messages: the published parts differ in their shares of the classes."""
    files = [data]
    if data.is_dir():
        files = sorted(data.rglob("banking77.csv")) or [data / "train.csv", data / "test.csv"]
    messages = pl.concat(pl.read_csv(file, columns=["text", "category"]) for file in files)
    order = np.random.default_rng(0).permutation(len(messages))
    return messages.with_row_index("id")[order]


def embed(texts: list[str], cache: Path) -> np.ndarray:
    """Return a unit vector for each text. Slices are kept, so a stopped run goes on from there."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)

    @torch.inference_mode()
    def encode(some: list[str]) -> np.ndarray:
        tokens = tokenizer(some, padding=True, truncation=True, return_tensors="pt")
        total = (encoder(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(total).numpy()

    cache.mkdir(parents=True, exist_ok=True)
    by_length = np.argsort([len(text) for text in texts], kind="stable")  # to pad less
    slices = []
    for start in range(0, len(texts), SLICE_ROWS):
        some = [texts[row] for row in by_length[start : start + SLICE_ROWS]]
        file = cache / f"{hashlib.sha256(repr([ENCODER, some]).encode()).hexdigest()[:16]}.npy"
        if not file.exists():
            np.save(file, np.vstack([encode(some[i : i + 50]) for i in range(0, len(some), 50)]))
        slices.append(np.load(file))
    return np.vstack(slices)[np.argsort(by_length)]


def predict(messages: pl.DataFrame, cache: Path) -> None:
    """Train on some messages, and write the model's probabilities for the others, unlabelled."""
    from sklearn.linear_model import LogisticRegression

    vectors = embed(messages["text"].to_list(), cache)
    model = LogisticRegression(alpha=1 / 30, max_iter=1000)
    model.fit(vectors[:TRAINING_ROWS], messages["category"][:TRAINING_ROWS].to_list())
    scores = model.predict_proba(vectors[TRAINING_ROWS:]).astype(np.float32)
    columns = pl.DataFrame(scores, schema=[f"prob_{name}" for name in model.classes_])
    messages[TRAINING_ROWS:].select("id", "text").hstack(columns).write_csv("messages.csv")
    print(f"Wrote messages.csv: {len(scores):,} messages, {len(model.classes_)} classes.")


def answer(messages: pl.DataFrame, workbook: Path) -> None:
    """Fill in a workbook with the data set's own labels, in place of a person."""
    import openpyxl

    category = dict(messages.select("id", "category").iter_rows())
    book = openpyxl.load_workbook(workbook)
    header, *rows = book.active.rows
    names = [cell.value for cell in header]
    for row in rows:
        row[names.index("your_label")].value = category[int(row[names.index("id")].value)]
    book.save(workbook)
    print(f"Answered {len(rows):,} rows of {workbook}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["predict", "answer"])
    parser.add_argument("workbook", nargs="?", type=Path, help="what `answer` fills in")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Path("embeddings"))
    given = parser.parse_args()
    if given.step == "predict":
        predict(read_messages(given.data), given.cache)
    elif given.workbook is None:
        parser.error("answer needs a workbook")
    else:
        answer(read_messages(given.data), given.workbook)


if __name__ == "__main__":
    main()
