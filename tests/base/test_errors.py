"""An error's facts are fields, and each front end words them for itself."""

import pickle

import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression, Ridge

import demur
from demur.base.wording import spelled
from demur.cli import app
from demur.cli.running import as_flag


def refusal(function, *values, **keywords):
    with pytest.raises(demur.InputError) as raised:
        function(*values, **keywords)
    return raised.value


def test_an_error_in_a_table_has_its_file_column_and_line(tmp_path):
    (path := tmp_path / "h.csv").write_text("prediction,truth\n1,2\n\n3,\n")
    error = refusal(demur.intervals_file, path, path, alpha=0.5)
    assert (error.argument, error.row, error.source) == ("y", 1, str(path))
    assert (error.columns, error.place) == (("truth",), "line 4")
    assert vars(copy := pickle.loads(pickle.dumps(error))) == vars(error)
    assert spelled(copy.message, as_flag) == spelled(error.message, as_flag)


@pytest.mark.parametrize("name", ["position 1", "alpha=3", "--score", "{}", "decide_file"])
def test_a_label_that_reads_like_part_of_a_message_stays_as_it_is(name):
    rows = pl.DataFrame({"truth": [name, "b"] * 9, "prob_x": 0.5, "prob_y": 0.5})
    error = refusal(demur.decide_file, rows, rows, alpha=0.5, score="prob_*")
    assert repr(name) in str(error)
    assert repr(name) in spelled(error.message, as_flag)


def test_python_is_told_of_keywords_and_the_command_line_of_flags():
    rows = pl.DataFrame({"verdict": ["a", "b"] * 9, "prob_a": 0.5, "prob_b": 0.5})
    error = refusal(demur.decide_file, rows, rows, alpha=0.5)
    assert "the truth with label='COLUMN'," in str(error)
    assert "the truth with --label COLUMN," in spelled(error.message, as_flag)


def test_a_newcomers_slips_are_named():
    scores, y = [[0.8, 0.2]] * 19, [0] * 19
    predictor = demur.SetPredictor(scores, y)
    both, coverage = predictor.predict(scores, [0.1, 0.2]), demur.metrics.coverage
    hints = {
        "90% right or covered, write alpha=0.1.": refusal(predictor.predict, scores, 90),
        "result.at(0.1)": refusal(coverage, y, both),
        "result.at(0.2)": refusal(lambda: both[0.2]),
        "what predict returned": refusal(coverage, y, both.at(0.1).to_pandas()),
        "model.predict_proba(X)": refusal(demur.SetPredictor, LogisticRegression(), y),
        "model.predict(X)": refusal(demur.IntervalPredictor, Ridge(), y),
        "not its name": refusal(demur.SetPredictor, scores, y, segments="city"),
        "joblib.load": refusal(demur.load, pickle.dumps(predictor)),
    }
    assert [hint for hint, error in hints.items() if hint not in error.hint] == []
    assert "use --segment" in CliRunner().invoke(app, "sets h b --alpha 5% --by city").stderr


@pytest.mark.parametrize(
    "kind", [demur.SplitConformalRegressor, demur.CrossConformalRegressor, demur.EnbPIRegressor]
)
@pytest.mark.parametrize("alpha", [None, 0.9, [0.2, 0.9]])
def test_a_coverage_given_as_alpha_is_doubted_once(kind, alpha):
    X, y = [[n] for n in range(60)], [n + n % 3 for n in range(60)]
    model = kind(Ridge(), alpha=0.9, random_state=0).fit(X, y)
    with pytest.warns(demur.DemurWarning, match="For 90% covered, write alpha=0.1") as caught:
        model.predict_interval(X[:2], alpha)
    assert len(caught) == 1
