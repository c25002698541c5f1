"""The manual's recipes for MLflow, on a store in a temporary folder."""

import re
from pathlib import Path

import numpy as np
import pytest

import demur
from tests.estimators.test_contract import KINDS, NEW, X

pytestmark = pytest.mark.models
PAGE = Path(__file__).parents[2] / "docs" / "saving.md"


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    for address in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.setenv(address, (tmp_path / "store").as_uri())
    import mlflow

    return mlflow


def test_the_recipes_give_the_models_own_intervals(mlflow):
    names = {}
    for code in re.findall(r"^```py\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        else:
            exec(code, names)
    model, batch = names["model"], names["X"][400:]
    of_artifact = names["predictor"].predict(model.predict(batch), 0.1)
    for found in (names["intervals"], names["answers"], of_artifact):
        np.testing.assert_array_equal(found.upper, model.predict_interval(batch).upper)
    assert names["answers"].index.equals(batch.index)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_an_estimator_needs_trust_only_in_public_classes(kind, mlflow):
    model = kind.wrap().fit(X, kind.y)
    inner = [getattr(model, name) for name in ("predictor_", "selector_") if hasattr(model, name)]
    trusted = [f"demur.{type(own).__name__}" for own in (model, *inner)]
    trusted.append("tests.estimators.test_contract.Band")
    mlflow.sklearn.save_model(model, "saved", skops_trusted_types=trusted, pip_requirements=[])
    loaded = mlflow.sklearn.load_model("saved")
    assert isinstance(loaded, getattr(demur, kind.name))
    np.testing.assert_array_equal(kind.answer(loaded, NEW), kind.answer(model, NEW))
