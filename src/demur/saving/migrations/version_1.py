"""Format version 1, of release 0.1.0, whose fields were those of its own classes.

Each function takes plain values, with arrays of JSON or NumPy, and returns those of a schema.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

State = dict[str, Any]

_EMPTY = {"dtype": "int64", "shape": [0, 0], "values": []}
_ONE_GROUP = {
    "names": ["*"],
    "of_class": {"dtype": "int32", "shape": [0], "values": []},
    "by_class": False,
}
NO_SEGMENTS = {"names": None, "has_blank": False}
_INPUT_COLUMNS = {
    "predicted": "predicted",
    "segments": "segment",
    "scale": "scale",
    "weights": "weight",
}


def document(old: State) -> State:
    """Return a saved file's content."""
    columns = old["columns"] and column_roles(old["columns"])
    state = STATES[old["kind"]](old["state"])
    return {"version": 2, "model": old["model"], "columns": columns, "state": state}


def sidecar(old: State) -> State:
    return old | {"columns": column_roles(old["columns"])}


def sample_id(rows: int) -> str:
    """Return the id by which a sample's sheets named their batch: a hash of its size alone."""
    return hashlib.sha256(str(rows).encode()).hexdigest()[:6]


def column_roles(old: State) -> State:
    inputs = {name: [old[key]] for name, key in _INPUT_COLUMNS.items() if old[key] is not None}
    return old | {"inputs": inputs | ({"extra": old["extra"]} if old["extra"] else {})}


def _given(**inputs: object) -> list[str]:
    return [name for name, present in inputs.items() if present]


def _labels(old: State | None) -> Any:
    return old and old["values"]


def _segments(old: State) -> State:
    return old | {"names": _labels(old["names"])}


def _strata(old: State) -> State:
    groups = old["groups"] | {"names": _labels(old["groups"]["names"])}
    return {"groups": groups, "segments": _segments(old["segments"])}


def _calibration(old: State) -> State:
    weighting = old["weighting"] or {"mass": None, "units": None}
    return {"strata": _strata(old), "scores": old["scores"], **weighting}


def class_format(old: State, inputs: Sequence[str] = ()) -> State:
    classes = old["classes"]["values"]
    width = len(classes) if old.get("is_matrix", True) else 1
    own = {"name": "scores", "width": width, "inputs": inputs, "classes": classes}
    return {"open_classes": False} | old | own


def _number_format(old: State, inputs: Sequence[str] = (), name: str = "predictions") -> State:
    own = {"name": name, "inputs": [*inputs, *_given(scale=old.get("scaled"))]}
    return old | own | {"classes": [], "open_classes": False, "logits": False}


def scorer(record: State, probabilities: State, allow_empty: bool) -> State:
    draws = {key: probabilities[key] for key in ("randomize", "seed")}
    return record | draws | {"allow_empty": allow_empty}


def shift_check(old: State | None, segments: State) -> State | None:
    if old is None:
        return None
    of_classes: State = {"names": ["scores"], "checks": [old.get("top")]}
    names, checks = ((old if "checks" in old else of_classes)[key] for key in ("names", "checks"))
    by_group = old.get("by_group")
    return {
        "strata": {"groups": _ONE_GROUP, "segments": _segments(segments)},
        "names": names,
        "histograms": [
            {
                "row_of_stratum": each["row_of_cell"],
                "edges": each["edges"],
                "counts": each["holdout"],
            }
            for each in checks
        ],
        "classes": _labels(old.get("classes")) or [],
        "class_mix": old.get("class_mix", _EMPTY),
        "by_truth": by_group and (by_group["row"], by_group["counts"]),
        "open_classes": False,
        "within_groups": False,
        "rows": None,
    }


def _choice_model(old: State) -> State:
    design, landmarks = old["design"], old["design"]["landmarks"]
    parts = "evidence", "sureness", "profile"
    return {
        "features": old["reader"],
        "standards": [design[part] for part in parts],
        "landmarks": landmarks and (landmarks["whitening"], landmarks["points"]),
        "coefficients": [old["weights"][part] for part in parts],
    }


def _holdout(old: State) -> State:
    scoring, sets, refinement = old["scoring"], old["sets"], old["refinement"]
    inputs = _given(
        predicted=scoring["takes_predicted"],
        segments=old["layout"]["segments"]["names"],
        extra=refinement and refinement["extra"],
    )
    if refinement:
        extra, model = refinement["extra"], refinement["model"]
        refinement = refinement | {
            "extra": extra and _number_format(extra, name="extra"),
            "model": model and _choice_model(model),
        }
    return old | {
        "format": class_format(scoring, inputs),
        "strata": _strata(old["layout"]),
        "refinement": refinement,
        "set_scorer": sets and scorer(sets["score"], sets["probabilities"], allow_empty=True),
        "set_scores": sets and sets["true_scores"],
        "sampled_by_group": False,
    }


def _predictor(old: State, read: Callable[[State, Sequence[str]], State], key: str) -> State:
    calibration = old["calibration"]
    by_row = calibration["weighting"] and old.get("class_weights") is None
    inputs = _given(segments=calibration["segments"]["names"], weights=by_row)
    return old | {
        "format": read(old[key], inputs),
        "calibration": _calibration(calibration),
        "shift_check": shift_check(old["comparison"], calibration["segments"]),
    }


def _sets(old: State) -> State:
    own = {"scorer": scorer(old["score"], old["probabilities"], old["allow_empty"])}
    return _predictor(old, class_format, "probabilities") | own | {"expects_other": False}


def _multi_label(old: State) -> State:
    shares = old["shares"] or {"calibration": None, "whole": 1.0}
    calibration = shares["calibration"] and _calibration(shares["calibration"])
    own = {"shares": calibration, "row_weight": shares["whole"]}
    return _predictor(old, class_format, "scores") | own


def _intervals(old: State) -> State:
    return _predictor(old, _number_format, "outputs")


def _risk(old: State) -> State:
    strata = {"groups": _ONE_GROUP, "segments": _segments(old["segments"])}
    return old | {"settings": _labels(old["settings"]), "strata": strata}


def _monitor(old: State) -> State:
    return old | {
        "holdout": old["holdout"] and _holdout(old["holdout"]),
        "sets": old["sets"] and _sets(old["sets"]),
        "intervals": old["intervals"] and _intervals(old["intervals"]),
        "martingales": [
            each | {"recent_strata": each["recent_cells"]} for each in old["martingales"]
        ],
    }


def _stream(old: State) -> State:
    stream, tracker = old["stream"], old["stream"]["tracker"]
    recent, losses = ([past[key] for past in tracker["pasts"]] for key in ("scores", "losses"))
    return dict(old | stream) | {
        "tracker": tracker | tracker["settings"] | {"recent": recent, "losses": losses},
        "queue": (stream["ids"], stream["thresholds"], stream["rows"]),
    }


def _online_sets(old: State) -> State:
    own = scorer(old["score"], old["probabilities"], old["allow_empty"])
    return _stream(old) | {"format": class_format(old["probabilities"]), "scorer": own}


STATES: dict[str, Callable[[State], State]] = {
    "Selector": lambda old: {"holdout": _holdout(old)},
    "Rule": lambda old: old | {"holdout": _holdout(old["holdout"])},
    "SetPredictor": _sets,
    "MultiLabelPredictor": _multi_label,
    "RiskController": _risk,
    "IntervalPredictor": _intervals,
    "DistributionPredictor": _intervals,
    "BoxPredictor": lambda old: _intervals(old) | {"worst_ranks": _calibration(old["worst"])},
    "Monitor": _monitor,
    "OnlineIntervals": lambda old: _stream(old) | {"format": _number_format(old["outputs"])},
    "OnlineSets": _online_sets,
}
