"""The Gaussian mixtures of Sun and Xia's Section 5, and the models that are trained on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from reproductions.experiment import Array
from reproductions.svm import svm_probabilities

ROWS = 1_000  # to train on; as many again in the hold-out, and in the batch
NEIGHBOURS = 5
SCORES = ("forest", "linear SVM", "RBF SVM", "oracle")


@dataclass(frozen=True)
class Mixture:
    """Classes along a diagonal. They are imbalanced where the control is class-wise."""

    classes: int
    dimensions: int
    by_class: bool

    @property
    def priors(self) -> Array:
        shares = 1 / (np.arange(1, self.classes + 1) * self.by_class + self.classes)
        return np.asarray(shares / shares.sum())

    @property
    def means(self) -> Array:
        steps = np.arange(1, self.classes + 1) / self.dimensions**0.25
        return np.outer(steps, np.ones(self.dimensions))

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        y = rng.choice(self.classes, rows, p=self.priors)
        return self.means[y] + rng.normal(size=(rows, self.dimensions)), y

    def posterior(self, X: Array) -> Array:
        """Return the true probability of each class (equation 9)."""
        offsets = np.log(self.priors) - (self.means**2).sum(axis=1) / 2
        return np.asarray(softmax(X @ self.means.T + offsets, axis=1))


def model_outputs(mixture: Mixture, replication: int, cache: Path | None) -> dict[str, Array]:
    """Return `y`, `predicted` and each of `SCORES`, for the hold-out and then the batch.

    Only these are cached, so that demur itself runs afresh every time.
    """
    seed = [mixture.classes, mixture.dimensions, int(mixture.by_class), replication]
    if cache is None:
        return _train_and_score(mixture, seed)
    path = cache / f"scikit-learn-{sklearn.__version__}" / ("-".join(map(str, seed)) + ".npz")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.npz")
        np.savez_compressed(unfinished, **_train_and_score(mixture, seed))
        unfinished.replace(path)
    with np.load(path) as saved:
        return dict(saved)


def _train_and_score(mixture: Mixture, seed: list[int]) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    X, y = mixture.draw(ROWS, rng)
    new, truth = mixture.draw(2 * ROWS, rng)
    predicted = KNeighborsClassifier(NEIGHBOURS).fit(X, y).predict(new)
    forest = RandomForestClassifier(random_state=int(rng.integers(2**32))).fit(X, y)
    matrices = (
        forest.predict_proba(new),
        svm_probabilities(X, y, new, "linear"),
        svm_probabilities(X, y, new, "rbf"),
        mixture.posterior(new),
    )
    # PSP looks only at the score of the class that the pre-classifier chose.
    scores = (matrix[np.arange(len(new)), predicted] for matrix in matrices)
    return {"y": truth, "predicted": predicted, **dict(zip(SCORES, scores, strict=True))}
