"""Time the main features through each interface, at three sizes, and on unusual inputs.

Every figure is the whole job: calibrate on a hold-out, then answer a batch.
"""

import tempfile
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from crepes import ConformalRegressor, WrapRegressor
from sklearn.frozen import FrozenEstimator

import demur
from benchmarks import files, peers, simulated
from benchmarks.files_data import class_scores, predictions
from benchmarks.timing import best_time, duration, fastest, peak_megabytes, ratio, run

ALPHA = 0.1
# Rows of the batch, and of its hold-out.
SIZES = {100: 1000, 1_000_000: 10_000, 10_000_000: 10_000}
# A slow peer answers at most this many rows, and its time is scaled up.
USUAL = 1_000_000


@dataclass(frozen=True)
class Data:
    """A hold-out and a batch, with the options that demur takes with each."""

    held: Any
    y: Any
    batch: Any
    before: dict = field(default_factory=dict)
    after: dict = field(default_factory=dict)

    def converted(self, form):
        return replace(self, held=form(self.held), batch=form(self.batch))

    def for_peers(self):
        """Do what their users must: make arrays, and number the labels."""
        classes = self.before.get("classes")
        y = self.y if classes is None else pd.Index(classes).get_indexer(self.y)
        return np.asarray(self.held), y, np.asarray(self.batch)


def repeated(block, rows):
    return np.concatenate([block] * (rows // len(block)))


@cache
def probabilities(rows, classes=10, held_rows=None):
    spread = 2.5 * np.log(classes) ** 0.8 + 1  # about 80% right at any number of classes
    held, y = simulated.simulated_probabilities(held_rows or SIZES[rows], classes, spread, 0)
    block = simulated.simulated_probabilities(min(rows, USUAL), classes, spread, 1)[0]
    return Data(held, y, repeated(block, rows))


def points(rows, held_rows=None):
    held, y, _, _ = simulated.simulated_predictions(held_rows or SIZES[rows], 0)
    return Data(held[:, None], y, simulated.simulated_predictions(rows, 1)[0][:, None])


def quantiles(rows):
    return points(rows).converted(lambda centres: centres + np.array([-1.5, 1.5]))


def weighted_points(rows):
    data = points(rows)
    before, after = ({"weights": np.exp(part[:, 0] / 2)} for part in (data.held, data.batch))
    return replace(data, before=before, after=after)


def decide(data, **options):
    selector = demur.Selector(data.held, data.y, **data.before, **options)
    return selector.decide(data.batch, ALPHA, **data.after).accepted


def rule(data):
    return demur.Selector(data.held, data.y).rule(ALPHA).decide(data.batch).accepted


def sets(data, method):
    predictor = demur.SetPredictor(data.held, data.y, method=method, **data.before)
    return predictor.predict(data.batch, ALPHA, **data.after)


def intervals(data):
    predictor = demur.IntervalPredictor(data.held, data.y, **data.before)
    return predictor.predict(data.batch, ALPHA, **data.after)


def stratcp(data):
    return peers.stratcp_decisions(*data.for_peers(), ALPHA)


def peer_sets(data, calibrate, method):
    held, y, batch = data.for_peers()
    return calibrate(method, held, y, ALPHA)(batch)


def crepes(data):
    held, y, batch = data.for_peers()
    fitted = ConformalRegressor().fit(y - held[:, 0], bins=data.before.get("segments"))
    return fitted.predict_int(batch[:, 0], bins=data.after.get("segments"), confidence=1 - ALPHA)


def mapie_cqr(data):
    held, y, batch = data.for_peers()
    # It needs a median too, which plays no part in the bounds.
    return peers.mapie_intervals(held, y, ALPHA, columns=(0, 1, 0))(batch)


def wrapped(data, kind, model, answer, **options):
    frozen = FrozenEstimator(model().fit(data.held))
    return getattr(kind(frozen, **options).fit(data.held, data.y), answer)(data.batch)


def wrapped_by_crepes(data):
    wrapper = WrapRegressor(simulated.GivenPredictions().fit(data.held))
    wrapper.calibrate(data.held, data.y)
    return wrapper.predict_int(data.batch, confidence=1 - ALPHA)


def set_peers(method, **libraries):
    return {
        name: partial(peer_sets, calibrate=calibrate, method=method)
        for name, calibrate in libraries.items()
    }


BOTH = {"TorchCP": peers.torchcp_sets, "MAPIE": peers.mapie_sets}
# Each feature's inputs, demur's job and the peers' jobs.
FEATURES = {
    "decide": (probabilities, decide, {"stratcp": stratcp}),
    "rule": (probabilities, rule, {}),
    "LAC": (probabilities, partial(sets, method="lac"), set_peers("lac", **BOTH)),
    "APS": (probabilities, partial(sets, method="aps"), set_peers("aps", **BOTH)),
    "intervals": (points, intervals, {"crepes": crepes}),
    "CQR": (quantiles, intervals, {"MAPIE": mapie_cqr}),
    "weighted intervals": (weighted_points, intervals, {}),
}
SLOW = {"stratcp", "MAPIE", "TorchCP"}


def cell(seconds, peer=None, peer_seconds=None):
    return duration(seconds) + (f", {ratio(peer_seconds / seconds)} {peer}" if peer else "")


def timed(ours, theirs, data):
    seconds, works = best_time(partial(ours, data), budget=0.15), {}
    for name, job in theirs.items():
        rows = min(len(data.batch), USUAL) if name in SLOW else len(data.batch)
        part = replace(data, batch=data.batch[:rows])
        works[name] = partial(job, part), len(data.batch) / rows
    return cell(seconds, *(fastest(works) if works else ()))


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(*cells):
    print(f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|")


def print_sizes_head(title):
    print_head(title, *(f"{rows:,} rows" for rows in SIZES), "peak memory")


def at_each_size(title, make, ours, theirs, form=np.asarray):
    cells = []
    for rows in SIZES:
        data = make(rows).converted(form)
        cells.append(timed(ours, theirs, data))
    print_row(title, *cells, f"{peak_megabytes(partial(ours, data)):,.0f} MB")


def as_read_csv(matrix):
    """Return a frame that keeps each column in a block of its own."""
    return pd.concat([pd.Series(column.copy()) for column in matrix.T], axis=1)


def arrays():
    print_sizes_head("arrays")
    for title, feature in FEATURES.items():
        at_each_size(title, *feature)


def refined():
    print_sizes_head("arrays")
    at_each_size("decide, refined", probabilities, partial(decide, refine=True), {})


def frames(library, form):
    print_sizes_head(library)
    for title in ("decide", "LAC", "APS", "intervals", "CQR"):
        at_each_size(title, *FEATURES[title], form)


def pandas():
    frames("pandas", as_read_csv)


def polars():
    frames("Polars", lambda matrix: pl.DataFrame({str(at): one for at, one in enumerate(matrix.T)}))


def estimators():
    print_sizes_head("estimators")
    classifier = partial(wrapped, model=simulated.FreeClassifier)
    selective = partial(classifier, kind=demur.SelectiveClassifier, answer="decide")
    at_each_size("decide", probabilities, selective, {})
    for method in ("lac", "aps"):
        ours = partial(
            classifier, kind=demur.SplitConformalClassifier, answer="predict_set", method=method
        )
        at_each_size(method.upper(), probabilities, ours, set_peers(method, MAPIE=peers.mapie_sets))
    regressor = partial(wrapped, model=simulated.GivenPredictions, answer="predict_interval")
    ours = partial(regressor, kind=demur.SplitConformalRegressor)
    at_each_size("intervals", points, ours, {"crepes": wrapped_by_crepes})


def commands():
    """Whole processes, from Parquet to Parquet. At the largest size the peer is extrapolated."""
    print_sizes_head("command")
    small, usual, _ = SIZES
    for command, make, peer in (
        ("decide", class_scores, "stratcp"),
        ("apply", class_scores, None),
        ("sets", class_scores, "MAPIE"),
        ("intervals", predictions, "crepes"),
    ):
        cells, scripts, theirs = [], [f"pandas and {peer}"] if peer else [], {}
        with tempfile.TemporaryDirectory() as name:
            measure = partial(files.measure, folder=Path(name), budget=1)
            for rows in SIZES:
                runs = files.contenders(Path(name), make, rows, "parquet", [command], scripts)
                seconds, peak = measure(runs[f"demur {command}"])
                if peer and rows <= usual:
                    theirs[rows] = measure(runs[scripts[0]])[0]
                elif peer:  # its start-up is paid once
                    theirs[rows] = theirs[small] + (theirs[usual] - theirs[small]) * rows / usual
                cells.append(cell(seconds, peer and peer + "†" * (rows > usual), theirs.get(rows)))
        print_row(f"`demur {command}`", *cells, f"{peak:,.0f} MB")


def print_inputs(cases):
    """Each case has data for the classifiers' features, and data for intervals or None."""
    features = ("decide", "LAC", "APS", "intervals")
    print_head("input", *features)
    for title, scores, numbers in cases:
        cells = []
        for feature, data in zip(features, (scores, scores, scores, numbers), strict=True):
            _, ours, theirs = FEATURES[feature]
            if feature == "APS" and scores.held.shape[1] == 2:  # MAPIE refuses two classes
                theirs = {"TorchCP": theirs["TorchCP"]}
            cells.append(timed(ours, theirs, data) if data else "")
        print_row(title, *cells)


def with_text_labels(data):
    names = np.array([f"class {number}" for number in range(data.held.shape[1])], object)
    return replace(data, y=names[data.y], before={"classes": names})


def in_segments(data, count):
    random = np.random.default_rng(2)
    before, after = (
        {"segments": random.integers(count, size=len(part))} for part in (data.held, data.batch)
    )
    return replace(data, before=before, after=after)


def strided(matrix):
    return np.repeat(matrix, 2, axis=1)[:, ::2]


def as_votes(matrix):
    """Return the shares of 10 votes, as from nearest neighbours."""
    return np.diff(matrix.cumsum(axis=1).round(1), prepend=np.float32(0)).round(1)


def layouts():
    scores, numbers = probabilities(USUAL), points(USUAL)
    tied = replace(numbers.converted(np.round), y=numbers.y.round())
    print_inputs(
        [
            ("float64", scores.converted(np.float64), None),
            ("column-major", scores.converted(np.asfortranarray), None),
            ("strided", scores.converted(strided), numbers.converted(strided)),
            ("text labels", with_text_labels(scores), None),
            ("heavy ties", scores.converted(as_votes), tied),
        ]
    )


def shapes():
    wide = probabilities(2000, 10_000, 2000)
    print_inputs([("2 classes", probabilities(USUAL, 2), None), ("10,000 classes", wide, None)])


def segments():
    """Only crepes has segments. The others do the job without them."""
    scores, numbers = probabilities(200_000, 10, 200_000), points(200_000, 200_000)
    print_inputs([("10,000 segments", in_segments(scores, 10_000), in_segments(numbers, 10_000))])


if __name__ == "__main__":
    # Commands go first: a child process starts with its parent's peak memory.
    sections = commands, arrays, refined, pandas, polars, estimators, layouts, shapes, segments
    run(*sections, header="")
