"""Refinement on scikit-learn models trained here, from the tables in `--data FOLDER`/tables.

None of these models was looked at while refinement's constants were chosen.
"""

from functools import cache

import numpy as np
import polars as pl
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.real_scores import data_folder
from benchmarks.refinement import HEADER, measure, print_mean

SPLITS = 6
TRAINING_ROWS, MOST_ROWS = 4_000, 12_000
MODELS = {
    "MLP": make_pipeline(StandardScaler(), MLPClassifier(32, early_stopping=True, random_state=0)),
    "boosting": HistGradientBoostingClassifier(max_iter=40, learning_rate=0.3, random_state=0),
    "unscaled k-NN": KNeighborsClassifier(15),
    "extra trees": ExtraTreesClassifier(50, random_state=0),
    "naive Bayes": GaussianNB(),
    "complement Bayes": make_pipeline(TfidfVectorizer(), ComplementNB()),
    "word-pair Bayes": make_pipeline(CountVectorizer(ngram_range=(1, 2)), MultinomialNB(alpha=0.1)),
    "SVM margins": make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)),
}
# Table, model, alpha, whether only a label and a confidence are given, and a second model.
CASES = [
    ("dry_bean", "MLP", 0.02, False, None),
    ("dry_bean", "boosting", 0.02, False, None),
    ("dry_bean", "unscaled k-NN", 0.1, False, None),
    ("protein", "extra trees", 0.1, False, None),
    ("protein", "naive Bayes", 0.25, False, None),
    ("banking77", "complement Bayes", 0.05, False, None),
    ("banking77", "SVM margins", 0.03, False, None),
    ("dry_bean", "MLP", 0.02, True, None),
    ("banking77", "word-pair Bayes", 0.05, True, None),
    ("banking77", "word-pair Bayes", 0.05, False, "SVM margins"),
]


@cache
def outputs(folder, table, model):
    """Return a model's scores on rows that it did not train on, and their labels."""
    frame = pl.read_csv(folder / "tables" / f"{table}.csv", infer_schema_length=None)
    frame = frame[np.random.default_rng(0).permutation(len(frame))[:MOST_ROWS]]
    if table == "banking77":
        X, y = frame["text"].to_numpy(), frame["category"].to_numpy()
    else:
        X, y = frame[:, :-1].to_numpy(), frame[:, -1].to_numpy()
    y = y > np.median(y) if table == "protein" else y
    y = np.unique(y, return_inverse=True)[1]
    fitted = MODELS[model].fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    score = getattr(fitted, "predict_proba", None) or fitted.decision_function
    return score(X[TRAINING_ROWS:]), y[TRAINING_ROWS:]


def trials_of(folder, table, model, label_only, second):
    scores, y = outputs(folder, table, model)
    given = {"scores": scores}
    if label_only:
        given = {"scores": scores.max(axis=1), "predicted": scores.argmax(axis=1)}
    if second:
        given["extra"] = outputs(folder, table, second)[0]
    for seed in range(SPLITS):
        halves = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
        held, new = ({name: values[half] for name, values in given.items()} for half in halves)
        yield held, y[halves[0]], new, y[halves[1]]


def main(folder):
    print(HEADER)
    ratios = []
    for table, model, alpha, label_only, second in CASES:
        name = f"{table}, {model}" + ", label and confidence" * label_only
        name += f", with {second} as `extra`" * bool(second)
        ratios.append(measure(name, alpha, trials_of(folder, table, model, label_only, second)))
    print_mean(ratios)


if __name__ == "__main__":
    main(data_folder(__doc__))
