"""Each feature's whole job, calibrating and then answering a batch, through each interface.

A job takes the hold-out and the batch, each with the fields that `features.draw` gives it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from mapie import regression as mapie
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from statsforecast import StatsForecast
from statsforecast.models import Naive
from statsforecast.utils import ConformalIntervals

import demur
from benchmarks import peers
from benchmarks.simulated import FreeClassifier, GivenPredictions
from benchmarks.timing import best_time

ALPHA, GROUPS = 0.1, {"low": [0, 1, 2]}
FILES = "holdout.parquet batch.parquet -o output.parquet"
DECIDE, INTERVALS = (f"{command} {FILES} --alpha 10%" for command in ("decide", "intervals"))
TREES = HistGradientBoostingRegressor(loss="quantile", max_iter=10, max_depth=3)


@dataclass(frozen=True)
class Feature:
    call: Callable | None = None
    estimator: Callable | None = None
    command: str | None = None
    columns: str = "prob label"  # the fields that the command's files have
    peers: dict[str, Callable] = field(default_factory=dict)  # each returns its seconds


def peer(calibrate, given, answered, *options, most=1_000_000):
    """Time a peer on the named fields. It answers `most` rows, and that time is scaled up."""

    def seconds(held, new):
        made = partial(calibrate, *(getattr(held, name) for name in given.split()), *options)
        batch = getattr(new, answered)
        answering = best_time(partial(made(), batch[:most]))
        return best_time(made) + answering * max(1, len(batch) / most)

    return seconds


def by_stratcp(held, new):
    return best_time(partial(peers.stratcp_decisions, held.prob, held.label, new.prob, ALPHA))


def right_or_wrong_by_stratcp(held, new):
    given = held.confidence, held.correct, new.confidence, ALPHA
    return best_time(partial(peers.stratcp_selection, *given))


def by_mapie_folds(kind, model, X, y):
    return kind(model, cv=KFold(5)).fit_conformalize(X, y).predict_interval


def by_statsforecast(held, new, most=1000):
    """Return what its intervals add to its cheapest model. That includes its backtest."""
    series = len(new.forecast) // 7
    ids, times = np.indices((min(series, most), 49)).reshape(2, -1)
    past = pd.DataFrame({"unique_id": ids, "ds": times, "y": np.sin(ids + times)})
    plain = partial(StatsForecast([Naive()], freq=1).forecast, df=past, h=7)
    conformal = partial(plain, level=[90], prediction_intervals=ConformalIntervals(6, 7))
    return (best_time(conformal) - best_time(plain)) * max(1, series / most)


def classifier(kind, X, y, inputs=(), **options):
    return kind(FrozenEstimator(FreeClassifier().fit(X)), **options).fit(X, y, **dict(inputs))


def selective(held, inputs=(), **options):
    return classifier(demur.SelectiveClassifier, held.prob, held.label, inputs, **options)


def regressor(held, **inputs):
    model = FrozenEstimator(GivenPredictions().fit(held.x))
    return demur.SplitConformalRegressor(model).fit(held.x, held.value, **inputs)


def cascade(held, new):
    made = demur.Cascade(held.prob, held.costly, held.label, alpha=ALPHA, budget=0.5)
    made.to_send(new.prob)
    return made.decide(new.prob, new.costly).accepted


def documents(held, new):
    made = demur.Selector(held.confidence, correct=held.correct, documents=held.document)
    return made.decide(new.confidence, ALPHA, documents=new.document).accepted


def monitor(held, new):
    rule = demur.Selector(held.prob, held.label).rule(ALPHA)
    return demur.Monitor(rule).update(new.prob, new.label)


def by_folds(kind, model, held, new):
    return kind(model, cv=KFold(5)).fit(held.x, held.value).predict_interval(new.x)


FEATURES = {
    "decide": Feature(
        lambda held, new: demur.Selector(held.prob, held.label).decide(new.prob, ALPHA).accepted,
        lambda held, new: selective(held).decide(new.prob, ALPHA).accepted,
        DECIDE,
        peers={"stratcp": by_stratcp},
    ),
    "groups": Feature(
        lambda held, new: demur.Selector(held.prob, held.label, by=GROUPS).decide(new.prob, ALPHA),
        lambda held, new: selective(held, by=GROUPS).decide(new.prob, ALPHA),
        f"{DECIDE} --group low=0,1,2",
    ),
    "weights": Feature(
        lambda held, new: demur.Selector(held.prob, held.label, weights=held.weight).decide(
            new.prob, ALPHA, weights=new.weight
        ),
        lambda held, new: selective(held, {"weights": held.weight}).decide(
            new.prob, ALPHA, weights=new.weight
        ),
        f"{DECIDE} --weight weight",
        "prob weight label",
    ),
    "right or wrong": Feature(
        lambda held, new: demur.Selector(held.confidence, correct=held.correct).decide(
            new.confidence, ALPHA
        ),
        command=f"{DECIDE} --correct correct",
        columns="confidence correct",
        peers={"stratcp": right_or_wrong_by_stratcp},
    ),
    "documents": Feature(
        documents,
        command=f"{DECIDE} --correct correct --document document",
        columns="confidence document correct",
    ),
    "flagging": Feature(
        lambda held, new: (
            demur.Flagger(held.risk, held.positive).rule(precision=0.7).flag(new.risk).flagged
        ),
        command=f"flag {FILES} --score risk --label positive --precision 70% --confidence 90%",
        columns="risk positive",
        peers={"MAPIE": peer(peers.mapie_flags, "risk positive", "risk", "precision", 0.7)},
    ),
    "cascade": Feature(
        cascade,
        command=f"cascade {FILES} --alpha 10% --budget 50% "
        "--costly-holdout costly-holdout.parquet --costly costly-batch.parquet",
        columns="id prob label",
    ),
    "monitor": Feature(
        monitor,
        command="monitor rule.json later.parquet --state monitor.json",
        peers={"crepes": peer(peers.crepes_monitor, "confidence", "confidence", most=5000)},
    ),
    "LAC sets": Feature(
        lambda held, new: demur.SetPredictor(held.prob, held.label).predict(new.prob, ALPHA),
        lambda held, new: classifier(
            demur.SplitConformalClassifier, held.prob, held.label
        ).predict_set(new.prob),
        f"sets {FILES} --alpha 10%",
        peers={
            "TorchCP": peer(partial(peers.torchcp_sets, "lac"), "prob label", "prob", ALPHA),
            "MAPIE": peer(partial(peers.mapie_sets, "lac"), "prob label", "prob", ALPHA),
        },
    ),
    "Venn–Abers": Feature(
        lambda held, new: demur.VennAbers(held.pair, held.positive).predict(new.pair),
        lambda held, new: classifier(
            demur.VennAbersClassifier, held.pair, held.positive.astype(int)
        ).predict_proba(new.pair),
        peers={
            "venn-abers": peer(peers.package_venn_abers, "pair positive", "pair"),
            "MAPIE": peer(peers.mapie_venn_abers, "pair positive", "pair"),
        },
    ),
    "intervals": Feature(
        lambda held, new: demur.IntervalPredictor(held.prediction, held.value).predict(
            new.prediction, ALPHA
        ),
        lambda held, new: regressor(held).predict_interval(new.x),
        f"{INTERVALS} --label value",
        "prediction value",
        {"crepes": peer(peers.crepes_intervals, "prediction value", "prediction", ALPHA)},
    ),
    "conditions": Feature(
        lambda held, new: demur.IntervalPredictor(
            held.prediction, held.value, conditions=held.flag
        ).predict(new.prediction, ALPHA, conditions=new.flag),
        lambda held, new: regressor(held, conditions=held.flag).predict_interval(
            new.x, conditions=new.flag
        ),
        f"{INTERVALS} --label value --conditions 'flag_*'",
        "prediction flag value",
    ),
    **{
        title: Feature(
            estimator=partial(by_folds, ours, model),
            peers={
                "MAPIE": peer(partial(by_mapie_folds, theirs, model), "x value", "x", most=1000)
            },
        )
        for title, ours, theirs, model in [
            ("CV+", demur.CrossConformalRegressor, mapie.CrossConformalRegressor, Ridge()),
            (
                "cross-validated CQR",
                demur.CrossQuantileConformalRegressor,
                mapie.CrossConformalizedQuantileRegressor,
                TREES,
            ),
        ]
    },
    "forecasts": Feature(
        lambda held, new: demur.ForecastIntervals(held.forecast).predict(new.forecast, ALPHA),
        command=f"forecast {FILES} --alpha 10%",
        columns="forecast",
        peers={"statsforecast": by_statsforecast},
    ),
}
