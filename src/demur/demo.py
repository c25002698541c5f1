"""A first run on real data: scikit-learn's handwritten digits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from demur.base.errors import InputError
from demur.base.text import Paragraphs, Summarised, Table, share

ALPHA = "2%"
TRAINING_ROWS, HOLDOUT_ROWS = 150, 750
ID = "digit_image"


@dataclass(frozen=True, repr=False)
class Demo(Summarised):
    holdout: Path
    batch: Path
    output: Path
    truth: pl.Series  # of the batch, which demur never sees

    @classmethod
    def prepare(cls, folder: Path) -> "Demo":
        """Train a model, and write its outputs on a hold-out and a batch."""
        files = [folder / name for name in ("holdout.csv", "batch.csv", "decisions.csv")]
        for file in files:
            if file.exists() and not file.read_bytes().startswith(ID.encode()):
                raise InputError(f"The demo would overwrite {file}.", "Name another folder.")
        images, digits = load_digits(return_X_y=True)
        train, rest = np.split(np.random.default_rng(0).permutation(len(digits)), [TRAINING_ROWS])
        model = LogisticRegression(max_iter=1000).fit(images[train] / 16, digits[train])
        scores = model.predict_proba(images[rest] / 16).round(6)
        columns = {f"prob_{digit}": scores[:, digit] for digit in model.classes_}
        table = pl.DataFrame({ID: rest, **columns, "label": digits[rest]})
        folder.mkdir(parents=True, exist_ok=True)
        table[:HOLDOUT_ROWS].write_csv(files[0])
        table[HOLDOUT_ROWS:].drop("label").write_csv(files[1])
        return cls(files[0], files[1], files[2], table["label"][HOLDOUT_ROWS:])

    def paragraphs(self) -> Paragraphs:
        return [
            f"Trained a model on {TRAINING_ROWS} handwritten digits. Its outputs on {HOLDOUT_ROWS} "
            f"others, with their true labels, are in {self.holdout}, and those on "
            f"{len(self.truth)} more, without, are in {self.batch}."
        ]

    def outcome(self) -> str:
        """Set the decisions against the batch's true labels."""
        decided = pl.read_csv(self.output)
        wrong = decided["demur_suggestion"] != self.truth
        rows = [
            [name, f"{len(errors):,}", f"{errors.sum():,}", share(int(errors.sum()), len(errors))]
            for name, errors in (
                ("trusting every prediction", wrong),
                ("with abstention", wrong.filter(decided["demur_accepted"])),
            )
        ]
        table = Table(["", "rows acted on", "wrong", "error"], rows)
        return f"Against the batch's true labels, which demur never saw:\n\n{table.text()}"
