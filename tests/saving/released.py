"""What release 0.1.0 saved in `v1`, and the questions whose answers it left in `answers.json`.

`python -m tests.saving.released FOLDER` wrote them. Run it once for each released format, with
that release installed.
"""

import contextlib
import copy
import json
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import polars as pl
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import demur
from demur.sets import RAPS, Hierarchy

# Made without random numbers, which a later NumPy might draw differently.
STEPS = np.arange(120)
X = np.column_stack([STEPS * 37 % 101 / 101, STEPS * 53 % 89 / 89])
NOISE = STEPS * 29 % 31 / 31 - 0.5
VALUE = X @ [3, 1] + NOISE
NAMES = ["cat", "dog", "fox"]
LABEL = np.array(NAMES)[np.digitize(VALUE, [1.5, 2.5])]
SITE = np.where(STEPS % 2, "north", "south")
_NEARNESS = np.exp(-3 * (X @ [3, 1] - np.array([[1], [2], [3]])).T ** 2)
SCORES = (_NEARNESS / _NEARNESS.sum(axis=1, keepdims=True)).round(4)
OLD, NEW = slice(80), slice(80, None)


def negative(scores):
    return -scores


def fitted(kind, model, y, fit=None, **options):
    return lambda: kind(model, random_state=0, **options).fit(X[OLD], y[OLD], **fit or {})


def on_scores(kind, **options):
    return kind(SCORES[OLD], LABEL[OLD], classes=NAMES, **options)


def selector():
    return on_scores(demur.Selector, by={"wild": ["fox"]}, sets="aps", segments=SITE[OLD])


def regressor(**options):
    return demur.IntervalPredictor(X[OLD] @ [3, 1], VALUE[OLD], **options)


def waiting(stream, rows):
    stream.predict(rows, ids=["a", "b"])
    return stream


def told(result):
    return [str(result), result.to_frame().rows()]


def intervals(model):
    return [model.predict(X[NEW]), told(model.predict_interval(X[NEW][:6]))]


def sets(model):
    return [model.predict(X[NEW]), told(model.predict_set(X[NEW][:6]))]


def predicted(outputs, **options):
    return lambda predictor: told(predictor.predict(outputs, 0.2, **options))


def streamed(outputs, y):
    def ask(stream):
        stream.update(y[:2], ids=["b", "a"])
        return [told(stream.replay(outputs, y)), str(stream)]

    return ask


def watched(outputs, y, **inputs):
    return lambda monitor: [monitor.update(outputs, y, **inputs).evidence, str(monitor)]


# For each kind: how to make one, and a question to ask it.
CALIBRATED = {
    "selector-with-sets": (
        selector,
        lambda made: told(made.decide(SCORES[NEW], 0.3, segments=SITE[NEW], set_alpha=0.3)),
    ),
    "selector-of-logits": (
        lambda: demur.Selector(9 * SCORES[OLD], LABEL[OLD], classes=NAMES, logits=True),
        lambda made: told(made.decide(9 * SCORES[NEW].astype("float32"), 0.2)),
    ),
    "rule-by-class": (
        lambda: on_scores(demur.Selector, by="class").rule(0.4, confidence=0.5),
        lambda made: [str(made), made.to_sql(), told(made.decide(SCORES[NEW]))],
    ),
    "sets-by-class": (
        lambda: on_scores(demur.SetPredictor, method=RAPS(0.1), by="class", randomize=True),
        predicted(SCORES[NEW]),
    ),
    "nodes": (
        lambda: on_scores(demur.SetPredictor, method=Hierarchy({"pet": NAMES[:2], "x": "fox"})),
        predicted(SCORES[NEW]),
    ),
    "labels-each": (
        lambda: demur.MultiLabelPredictor(SCORES[OLD], SCORES[OLD] > 0.2, control="each"),
        predicted(SCORES[NEW]),
    ),
    "risk-controller": (
        lambda: demur.RiskController(lambda limit: limit < VALUE, [1, 3, np.inf], segments=SITE),
        lambda made: str(made.choose(0.3)),
    ),
    "tails": (
        lambda: regressor(symmetric=False, segments=SITE[OLD], bounds=(-1, None)),
        predicted(X[NEW] @ [3, 1], segments=SITE[NEW]),
    ),
    "boxes-with-a-scale": (
        lambda: demur.BoxPredictor(X[OLD], X[OLD] ** 2, scale=1 + X[OLD]),
        predicted(X[NEW], scale=1 + X[NEW]),
    ),
    "quantiles": (
        lambda: demur.DistributionPredictor(X[OLD] @ [3, 1], VALUE[OLD]),
        lambda made: [str(found := made.predict(X[NEW] @ [3, 1])), found.quantile(0.7)],
    ),
    "online-intervals": (
        lambda: waiting(demur.OnlineIntervals(X[OLD, 0], VALUE[OLD], alpha=0.2), X[:2, 0]),
        streamed(X[NEW, 0], VALUE[NEW]),
    ),
    "online-decaying": (
        lambda: waiting(
            demur.OnlineIntervals(X[OLD, 0], VALUE[OLD], adapt="aci", decay=0.98, symmetric=True),
            X[:2, 0],
        ),
        streamed(X[NEW, 0], VALUE[NEW]),
    ),
    "online-sets": (
        lambda: waiting(on_scores(demur.OnlineSets, method="aps", adapt="none"), SCORES[:2]),
        streamed(SCORES[NEW], LABEL[NEW]),
    ),
    "monitor-of-decisions": (
        lambda: demur.Monitor(selector()),
        watched(SCORES[NEW], LABEL[:40], segments=SITE[NEW]),
    ),
    "monitor-of-sets": (
        lambda: demur.Monitor(on_scores(demur.SetPredictor)),
        watched(SCORES[NEW], LABEL[:40]),
    ),
    "monitor-of-tails": (
        lambda: demur.Monitor(regressor(symmetric=False)),
        watched(X[NEW] @ [3, 1], VALUE[NEW] + 1),
    ),
}
PICKLED = CALIBRATED | {
    "own-score": (lambda: on_scores(demur.SetPredictor, method=negative), predicted(SCORES[NEW])),
    "counts": (
        lambda: {"selector": (made := selector()), "counts": made.count(SCORES, segments=SITE)},
        lambda both: str(both["selector"].summarise(both["counts"], 0.3)),
    ),
    "selective": (
        fitted(demur.SelectiveClassifier, GaussianNB(), LABEL, alpha=0.3, scorer=GaussianNB()),
        lambda model: told(model.decide(X[NEW])),
    ),
    "split-sets": (
        fitted(demur.SplitConformalClassifier, GaussianNB(), LABEL, method=RAPS()),
        sets,
    ),
    "cross-sets": (fitted(demur.CrossConformalClassifier, GaussianNB(), LABEL, cv=2), sets),
    "full-sets": (
        fitted(demur.FullConformalClassifier, LogisticRegression(), LABEL, by="class", alpha=0.2),
        sets,
    ),
    "split": (
        fitted(
            demur.SplitConformalRegressor, Ridge(), VALUE, {"groups": STEPS[OLD]}, scale=Ridge()
        ),
        intervals,
    ),
    "cqr": (fitted(demur.QuantileConformalRegressor, QuantileRegressor(alpha=0), VALUE), intervals),
    "cv-plus": (
        fitted(demur.CrossConformalRegressor, Ridge(), VALUE, cv=3, bounds=(-1, 5)),
        intervals,
    ),
    "jackknife": (
        fitted(demur.CrossConformalRegressor, Ridge(), VALUE, cv=LeaveOneOut()),
        intervals,
    ),
    "bootstrap": (
        fitted(demur.BootstrapConformalRegressor, Ridge(), VALUE, n_resamples=12, alpha=0.2),
        intervals,
    ),
    "full-ridge": (fitted(demur.FullConformalRegressor, Ridge(), VALUE), intervals),
    "full-grid": (
        fitted(demur.FullConformalRegressor, make_pipeline(StandardScaler(), Ridge()), VALUE),
        lambda model: told(model.predict_interval(X[NEW][:1])),
    ),
    "enbpi": (
        lambda: fitted(demur.EnbPIRegressor, Ridge(), VALUE, n_resamples=6)().update(
            X[-3:], [0] * 3
        ),
        lambda model: [intervals(model), str(model.online())],
    ),
}


def plain(answer):
    """Return an answer as JSON holds it."""
    return json.loads(json.dumps(answer, default=np.ndarray.tolist))


def fill_in(sheet, answered):
    book = openpyxl.load_workbook(sheet)
    for row in list(book["review"].rows)[1:]:
        row[0].value = str(LABEL[int(row[1].value)])
    book.save(answered)


def run_commands():
    scores = {f"prob_{name}": SCORES[:, column] for column, name in enumerate(NAMES)}
    own = {"id": STEPS, "site": SITE, **scores, "guess": X @ [3, 1], "spread": 1 + X[:, 0]}
    table = pl.DataFrame(own | {"true_label": LABEL, "price": VALUE})
    table[OLD].write_csv("holdout.csv")
    table[NEW].drop("true_label", "price").write_csv("batch.csv")
    files = "holdout.csv", "batch.csv"
    demur.decide_file(*files, "decided.csv", alpha=0.15, segment="site", save="selector.json")
    demur.rule_file("holdout.csv", "rule.json", alpha=0.3, model_name="pets")
    demur.apply_file("rule.json", "batch.csv", "applied.csv")
    demur.sets_file(*files, "sets.csv", alpha=0.2, method="aps", save="sets.json")
    numbers = {"label": "price", "predicted": "guess", "scale": "spread"}
    demur.intervals_file(*files, "intervals.csv", alpha=0.2, save="intervals.json", **numbers)

    demur.review_file("decided.csv", "review.xlsx", audit=5)
    fill_in("review.xlsx", "review.xlsx")
    demur.merge_file("decided.csv", "review.xlsx", "merged.csv")
    demur.plan_file(batch="batch.csv", sample=10, output="sample.xlsx")
    fill_in("sample.xlsx", "sample.xlsx")
    demur.merge_file("batch.csv", "sample.xlsx", "sampled.csv")
    demur.review_file("decided.csv", "tasks.json")


def write(folder):
    for part in ("pickles", "commands"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    answers = {}
    for kind, (make, ask) in PICKLED.items():
        made = make()
        answers[kind] = plain(ask(copy.deepcopy(made)))
        if kind in CALIBRATED:
            made.save(folder / f"{kind}.json")
        if not kind.startswith(("online", "monitor")):
            ask(made)  # an object that has been used holds more
        (folder / "pickles" / f"{kind}.pickle").write_bytes(pickle.dumps(made))
    joblib.dump({"model": PICKLED["cv-plus"][0]()}, folder / "pickles" / "cv-plus.joblib", 3)
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")
    with contextlib.chdir(folder / "commands"):
        run_commands()


if __name__ == "__main__":
    from tests.saving import released  # so that a pickle finds `negative` there

    released.write(Path(sys.argv[1]))
