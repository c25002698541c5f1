"""Each kind of pool, target and learner, from the first round to the certificate."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import demur
from demur import InputError
from tests.labelling.pools import blobs, lighten_learner, model_outputs, until

ROWS = 600
RANDOM = np.random.default_rng(0)
X, Y = blobs(ROWS, spread=0.3)
NAMES = np.array(["billing", "delivery", "refund"])
WORDS = [
    ["billing", "invoice", "charge"],
    ["delivery", "parcel", "courier"],
    ["refund", "return", "back"],
]
TEXTS = [
    f"about my {RANDOM.choice(WORDS[y])} {RANDOM.choice(['please', 'again', 'now'])}" for y in Y
]
LOGITS = 3 * np.eye(3)[Y] + RANDOM.normal(size=(ROWS, 3))
TABLE = {
    "id": [f"ticket-{row}" for row in range(ROWS)],
    "amount": np.where(RANDOM.random(ROWS) < 0.1, np.nan, np.exp(3 * RANDOM.normal(size=ROWS))),
    "desk": [None if row % 50 == 0 else NAMES[y] + "s" for row, y in enumerate(Y)],
    "day": np.datetime64("2020-01-01", "ms") + 10**8 * np.arange(ROWS),
    "empty": np.full(ROWS, np.nan),
    "same": np.ones(ROWS),
}
EMBEDDINGS = (np.eye(80)[Y] + 0.15 * RANDOM.normal(size=(ROWS, 80))).astype(np.float16)


def finish(y=Y, alpha=0.05, **pool):
    labelled = demur.Campaign(alpha=alpha, **pool).run(lambda rows: y[rows])
    assert labelled.summary.certified
    assert (labelled.label == y)[labelled.asked].all()
    assert len(labelled.summary.rounds) <= 15
    return labelled


POOLS = {
    "numbers": {"features": X},
    "huge numbers": {"features": X * 10 + 1.7e9},
    "texts": {"texts": [None, "", *TEXTS[2:]]},
    "pandas": {"features": pd.DataFrame(TABLE)},
    "polars": {"features": pl.DataFrame(TABLE)},
    "lists": {"features": [[x, NAMES[y]] for x, y in zip(X[:, 0], Y, strict=True)]},
    "prose in a frame": {
        "features": pd.DataFrame({"body": [f"{t} {n % 40}" for n, t in enumerate(TEXTS)]})
    },
    "many categories": {
        "features": pl.DataFrame({"shop": [f"s{y + 3 * (n % 14)}" for n, y in enumerate(Y)]})
    },
    "embeddings": {"features": EMBEDDINGS},
    "a column of vectors": {
        "features": pl.DataFrame({"vector": [None, *EMBEDDINGS[1:].astype(float).tolist()]})
    },
    "tags": {"features": pd.DataFrame({"tags": [WORDS[y][: 1 + n % 3] for n, y in enumerate(Y)]})},
    "sparse": {"features": sparse.coo_matrix(np.maximum(EMBEDDINGS.astype(float) - 0.3, 0))},
    "logits": {"scores": LOGITS},
    "percentages": {"scores": 100 * softmax(LOGITS, axis=1)},
    "a confidence": {
        "scores": softmax(LOGITS, axis=1).max(axis=1),
        "predicted": LOGITS.argmax(axis=1),
    },
    "labels alone": {"predicted": np.where(np.arange(ROWS) % 99 == 0, None, Y)},
    "swapped classes": {"scores": softmax(LOGITS, axis=1)[:, ::-1]},
    "two models": {"scores": {"a": LOGITS, "b": RANDOM.random(ROWS)}, "predicted": {"b": Y[::-1]}},
    "everything": {"texts": TEXTS, "features": pd.DataFrame(TABLE), "scores": LOGITS},
}


# The other pools differ from these in how they are read, and not in the models that they get.
WHOLE_LEARNER = "numbers", "pandas", "embeddings", "two models", "everything"


@pytest.mark.parametrize("kind", POOLS)
def test_a_pool_is_learnt_and_its_model_labels_later_rows(kind, monkeypatch):
    if kind not in WHOLE_LEARNER:
        lighten_learner(monkeypatch.setattr)
    labelled = finish(**(pool := POOLS[kind]))
    assert labelled.summary.asked < 0.7 * ROWS
    assert (labelled.label != Y).mean() <= 0.06
    assert (labelled.estimator.predict(**pool) == Y).mean() > 0.9
    assert np.allclose(labelled.estimator.predict_proba(**pool).sum(axis=1), 1)


@pytest.mark.usefixtures("light_learner")
def test_later_rows_are_matched_by_name_and_refused_without_the_pools_columns():
    frame = pd.DataFrame(TABLE)
    model = finish(features=frame).estimator
    assert (model.predict(frame[frame.columns[::-1]][:51]) == model.predict(frame)[:51]).all()
    assert model.predict(frame[:1]).shape == (1,)
    for later in ({"features": frame.drop(columns="desk")}, {"texts": TEXTS}):
        with pytest.raises(InputError, match="pool"):
            model.predict(**later)


@pytest.mark.parametrize("rows", [1, 2, 5, 30])
@pytest.mark.parametrize("part", ["features", "texts", "scores"])
def test_a_tiny_pool_is_read_whole(rows, part):
    pool = {"features": X, "texts": TEXTS, "scores": LOGITS}[part][:rows]
    assert finish(Y[:rows], alpha=0.01, **{part: pool}).asked.all()


@pytest.mark.parametrize("pool", [{"features": np.ones((100, 2))}, {"texts": [""] * 100}])
@pytest.mark.parametrize("y", [Y[:100], np.zeros(100, int), np.full(100, "cannot tell")])
def test_a_pool_with_nothing_to_learn_still_ends(pool, y):
    assert (finish(y, **pool, confidence=0.999).label != y).sum() <= 5


def test_useless_features_leave_a_good_models_labels_and_order_alone():
    outputs, y = model_outputs(1500)
    outputs["predicted"], y = outputs["predicted"] % 4, y % 4
    noise = RANDOM.normal(size=(1500, 10))
    campaign = demur.Campaign(alpha=0.05, **outputs, features=noise)
    until(campaign, y, "audit")
    audit, frozen = campaign.ledger.rounds[-1], campaign.ledger.freeze.label
    # Under a half, the model is mostly wrong in one way, and a better label can be learnt.
    assert (frozen == outputs["predicted"])[(frozen >= 0) & (outputs["scores"] > 0.6)].mean() > 0.99
    assert spearmanr(audit.risk, outputs["scores"][audit.rows]).statistic < -0.9


def test_a_few_useful_columns_are_found_among_many():
    random = np.random.default_rng(2)
    table = random.normal(size=(1500, 30))
    y = table[:, 0] + table[:, 1] ** 2 > 1
    assert finish(y, features=table).summary.asked < 500


def test_class_names_give_a_start_before_any_answer():
    def bag_of_words(texts):
        return [[any(word in text for word in own) for own in WORDS] for text in texts]

    campaign = demur.Campaign(alpha=0.05, texts=TEXTS, classes=NAMES, embed=bag_of_words)
    with pytest.warns(demur.DemurWarning, match="uncertified"):
        assert (campaign.result().label == NAMES[Y]).all()


@pytest.mark.models
def test_a_sentence_model_labels_by_the_class_names_alone(tmp_path):
    pool = {"texts": TEXTS, "classes": NAMES, "embed": "sentence-transformers/all-MiniLM-L6-v2"}
    campaign = demur.Campaign(alpha=0.05, **pool, path=tmp_path / "job.demur")
    assert (campaign.labelled_so_far().label == NAMES[Y]).mean() > 0.7
    model = campaign.run(lambda rows: NAMES[Y[rows]]).estimator
    assert model.predict(["I want my money returned"]).tolist() == ["refund"]


@pytest.mark.usefixtures("light_learner")
def test_known_labels_are_delivered_and_never_asked_however_they_were_chosen():
    known = np.where((Y == 0) | (X[:, 0] < -0.9), Y, None)
    given = {row: label for row, label in enumerate(known) if label is not None}
    for form in (known, given):
        labelled = finish(features=X, known=form)
        assert labelled.summary.known == (labelled.by_person & ~labelled.asked).sum() == len(given)
    assert finish(features=X, known=Y).summary.asked == 0


@pytest.mark.usefixtures("light_learner")
def test_a_class_that_was_not_listed_is_learnt():
    labelled = finish(NAMES[Y], features=X, classes=NAMES[:2])
    assert (labelled.label[~labelled.asked] == "refund").sum() > 100


@pytest.mark.parametrize(
    ("estimator", "pool"),
    [
        (LogisticRegression(), {"features": X}),
        (LinearSVC(), {"features": pd.DataFrame(TABLE)}),
        (MultinomialNB(), {"texts": TEXTS}),
        (HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=2), {"texts": TEXTS}),
        (KNeighborsClassifier(), {"features": X, "scores": LOGITS}),
        (NearestCentroid(), {"features": X}),
        (CalibratedClassifierCV(LinearSVC()), {"features": X}),
        (make_pipeline(TfidfVectorizer(), LogisticRegression()), {"texts": TEXTS}),
    ],
    ids=lambda own: type(own).__name__,
)
def test_any_classifier_can_be_the_learner(estimator, pool):
    labelled = finish(estimator=estimator, **pool)
    assert labelled.summary.asked < 0.7 * ROWS
    assert not hasattr(estimator, "classes_")
    data = pool.get("texts", pool.get("features"))
    assert (
        labelled.estimator.predict(data, **{k: v for k, v in pool.items() if k == "scores"}) == Y
    ).mean() > 0.8


@pytest.mark.usefixtures("light_learner")
def test_a_classifier_that_needs_more_rows_is_stood_in_for():
    with pytest.warns(demur.DemurWarning, match="built-in learner chose"):
        assert finish(features=X, estimator=KNeighborsClassifier(30)).summary.asked < 0.7 * ROWS


@pytest.mark.usefixtures("light_learner")
def test_later_outputs_are_matched_to_their_models_by_name():
    model = finish(predicted={"poor": Y[::-1], "good": Y}).estimator
    assert (model.predict(predicted={"good": Y, "poor": Y[::-1]}) == Y).all()


def test_a_classifier_that_takes_the_pool_as_it_is_comes_back_trained():
    weighted = LogisticRegression(class_weight={"billing": 2})
    model = finish(NAMES[Y], features=X, estimator=weighted).estimator
    assert (type(model), model.classes_.tolist()) == (LogisticRegression, NAMES.tolist())


@pytest.mark.usefixtures("light_learner")
def test_each_segment_and_group_has_its_own_budget():
    outputs, y = model_outputs(4000)
    site = np.where(np.arange(4000) < 30, "tiny", np.where(np.arange(4000) % 2, "north", None))
    by, alpha = {"urgent": range(70)}, {"urgent": 0.02, "*": 0.1}
    labelled = finish(y, alpha, **outputs, segments=site, by=by, confidence=0.999)
    assert len(labelled.summary.strata) == 6
    for each in labelled.summary.strata:
        own = (site == each.segment) & ((labelled.label < 70) == (each.group == "urgent"))
        assert each.budget == int(alpha[each.group] * each.rows)
        assert each.bound == each.budget / max(1, own.sum())
        assert (labelled.label != y)[own].sum() <= each.budget
    assert re.search("any one group .* in every segment", labelled.summary.guarantee.sentence)
    assert {each.group for each in finish(features=X, by="class").summary.strata} == {0, 1, 2}


@pytest.mark.parametrize("part", ["scores", "features"])
@pytest.mark.usefixtures("light_learner")
def test_a_recall_is_reached_and_every_positive_was_read(part):
    random = np.random.default_rng(1)
    y = np.where(random.random(3000) < 0.1, "relevant", "other")
    signal = 4 * (y == "relevant") + random.normal(size=3000) - 3
    campaign = demur.Campaign(recall=0.9, positive="relevant", confidence=0.99, **{part: signal})
    labelled = campaign.run(lambda rows: y[rows])
    found = labelled.label == "relevant"
    assert labelled.asked[found].all()
    assert labelled.summary.found == found.sum() >= 0.9 * (y == "relevant").sum()
    assert labelled.summary.asked < 1500
    assert "at least 90% of the rows" in labelled.summary.guarantee.sentence


@pytest.mark.usefixtures("light_learner")
def test_a_recall_with_no_positive_reads_nearly_all():
    campaign = demur.Campaign(recall=0.9, positive=1, features=X)
    assert campaign.run(lambda rows: 0 * rows).summary.asked >= 0.95 * ROWS


def test_the_estimate_of_labels_still_needed_is_of_the_right_size():
    outputs, y = model_outputs(5000)
    campaign, totals = demur.Campaign(alpha=0.05, **outputs), []
    while len(rows := campaign.next()):
        totals.append(campaign.summary.asked + campaign.summary.still_needed)
        campaign.answer(rows, y[rows])
    assert np.allclose(totals[2:], campaign.summary.asked, rtol=0.4)
    assert campaign.summary.still_needed == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alpha": None}, "one target"),
        ({"recall": 0.9, "positive": 1}, "one target"),
        ({"alpha": None, "recall": 0.9}, "positive"),
        (
            {"alpha": None, "recall": 0.9, "positive": "x", "classes": NAMES},
            "not one of the classes",
        ),
        ({"alpha": 2}, "write 0.02"),
        ({"alpha": {"urgent": 0.1}}, "not one of the groups"),
        ({"by": "segment"}, "by must be"),
        ({"features": None}, "nothing to label"),
        ({"features": X[:0]}, "no rows"),
        ({"texts": TEXTS[1:]}, "features has 600 rows, but texts has 599"),
        ({"texts": "one text"}, "must hold rows"),
        ({"known": np.where(Y, Y, -1)}, "holds -1"),
        ({"known": Y, "classes": [0, 1]}, "holds 2"),
        ({"alpha": None, "recall": 1, "positive": 1}, "every row"),
        ({"estimator": LogisticRegression}, "classifier to train"),
        ({"estimator": Ridge()}, "classifier to train"),
        ({"known": [1]}, "known has 1 row"),
        ({"scores": X[:, 0]}, "confidence or a probability"),
        ({"scores": LOGITS, "classes": [1, 2]}, "names 2 classes"),
        ({"scores": {"a": X[:, 0]}, "predicted": Y}, "several models"),
        ({"predicted": Y, "classes": NAMES}, "none of the classes"),
        ({"segments": range(ROWS)}, "looks like an id"),
        ({"embed": "a-model"}, "needs texts"),
        ({"estimator": FrozenEstimator(LogisticRegression().fit(X, Y))}, "as scores"),
        ({"features": pd.DataFrame(X), "texts": pd.Series(TEXTS)[::-1]}, "another order"),
        ({"path": "no/such/folder/job.demur"}, "job.demur"),
    ],
)
def test_bad_arguments_are_refused_before_any_row_is_asked(options, cause):
    with pytest.raises(InputError, match=cause):
        demur.Campaign(**{"alpha": 0.05, "features": X} | options)
