"""Forecast intervals: the method, what it promises, and the tables that it takes."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import demur
from demur import DemurWarning, ForecastIntervals, InputError
from demur.cli import app
from tests.reference.forecasts import half_widths


def panel(series=5, windows=6, steps=4, stride=None, seed=0):
    """Return a backtest and a forecast, with its actuals, of series whose sizes differ widely."""
    random, stride = np.random.default_rng(seed), stride or steps
    cutoffs = np.append(np.arange(windows) * stride, (windows - 1) * stride + steps)
    own, cutoff, ahead = np.meshgrid(range(series), cutoffs, range(1, steps + 1), indexing="ij")
    size = random.lognormal(3, 2, series)[own]
    predicted = size * random.uniform(5, 15, own.shape)
    y = predicted + np.sqrt(predicted * size * ahead) * random.standard_t(5, own.shape) / 10
    columns = {"unique_id": own, "cutoff": cutoff, "ds": cutoff + ahead, "m": predicted, "y": y}
    rows = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    is_last = pl.col("cutoff") == cutoffs[-1]
    return rows.filter(~is_last), rows.filter(is_last)


def covered(bounds, forecast):
    return (bounds.lower <= (y := forecast["y"].to_numpy())) & (y <= bounds.upper)


@pytest.mark.parametrize("stride", [1, 2, 4])
def test_it_matches_the_reference(stride):
    backtest, forecast = panel(stride=stride, seed=stride)
    backtest = backtest.sample(fraction=1, shuffle=True, seed=0)
    forecast = forecast.sample(fraction=1, shuffle=True, seed=1)
    found = ForecastIntervals(backtest).predict(forecast.drop("cutoff"), 0.2)
    wanted = half_widths(backtest.rows(), forecast.rows(), Fraction(1, 5))
    np.testing.assert_allclose(found.widths / 2, wanted)


def test_exchangeable_series_are_covered_at_exactly_the_conformal_rate():
    backtest, _ = panel(series=10, windows=1, steps=1)
    hits = 0
    for series in range(10):
        is_own = pl.col("unique_id") == series
        bounds = ForecastIntervals(backtest.filter(~is_own)).predict(backtest.filter(is_own), 0.2)
        hits += covered(bounds, backtest.filter(is_own)).sum()
    assert hits == 8


@pytest.mark.parametrize(("windows", "stride"), [(6, 6), (6, 1), (2, 6), (1, 6)])
def test_each_horizon_and_size_is_covered(windows, stride):
    backtest, forecast = panel(3000, windows, 6, stride)
    bounds = ForecastIntervals(backtest).predict(forecast, 0.1)
    hits = covered(bounds, forecast).reshape(3000, 6)
    by_size = hits[np.argsort(forecast["m"].to_numpy()[::6])].reshape(10, -1)
    shares = np.append(hits.mean(axis=0), by_size.mean(axis=1))
    # It errs on the safe side if the backtest's scales rest on fewer errors than the forecast's.
    assert 0.87 < shares.min() <= shares.max() < (0.93 if windows == stride else 0.95)


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
def test_misses_are_bounded_for_any_sequence():
    backtest, forecast = panel(series=10, steps=1)
    intervals, misses = ForecastIntervals(backtest), 0
    for time in range(1, 41):
        rows = forecast.drop("cutoff").with_columns(pl.col("ds") + time - 1)
        bounds = intervals.predict(rows, 0.1)
        y = np.where(np.isfinite(bounds.upper), bounds.upper + 1, 0)  # a miss wherever one can be
        intervals.update(bounds.to_frame().with_columns(y=y))
        misses += np.isfinite(bounds.upper).sum()
        assert misses <= time + intervals.ledgers[0].allowance + 10
    assert misses > 40
    assert bounds.guarantee.basis == "any forecasts"


def test_the_level_answers_misses_on_both_sides_and_a_calm_earns_only_so_much():
    backtest, forecast = panel(series=10, steps=1)
    intervals = ForecastIntervals(backtest)
    issued = intervals.predict(forecast, 0.2).to_pandas()
    low, high = issued["m-lo-80"], issued["m-hi-80"]
    y = np.r_[low[:2] - 1, high[2:5] + 1, low[5:7], high[7:]]  # an actual on an end is covered
    intervals.update(issued.assign(y=y))
    (ledger,) = intervals.ledgers
    assert ledger.allowance == 10 + 20 * 2
    assert ledger.levels()[1] == Fraction(1, 5) * (1 - Fraction(5 - 2, 50))
    ledger.add(np.ones(1000, np.int32), np.zeros(1000, bool))
    assert ledger.levels()[1] == Fraction(2, 5)


def test_an_update_widens_only_what_it_should_and_counts_a_row_once():
    backtest, forecast = panel(series=50)
    intervals = ForecastIntervals(backtest)
    issued = intervals.predict(forecast, 0.1)
    wild = pl.when(unique_id=0).then(pl.col("y") * 3).otherwise("y")
    intervals.update(actuals := issued.to_frame().with_columns(y=wild))
    later = forecast.with_columns(pl.col("ds", "cutoff") + 4)
    widths = intervals.predict(later, 0.1).widths
    assert (widths / issued.widths)[:4].min() > 2 > (widths / issued.widths)[4:].max()
    with pytest.warns(DemurWarning, match="200 rows are no later"):
        intervals.update(actuals)
    np.testing.assert_array_equal(intervals.predict(later, 0.1).widths, widths)


@pytest.mark.parametrize(
    ("frequency", "zone"),
    [
        *((each, None) for each in ["h", "bh", "B", "W", "ME", "BME", "QS", "YE", "28D"]),
        ("D", "America/New_York"),
        ("B", "Asia/Tokyo"),
        ("B", "Europe/London"),
        ("MS", "Europe/Berlin"),
        ("bh", "Australia/Sydney"),
    ],
)
def test_every_calendar_gives_the_horizons_of_integers(frequency, zone):
    backtest, forecast = panel()
    backtest, forecast = backtest.filter(pl.col("ds") != 6), forecast.filter(pl.col("ds") != 26)
    dates = pd.date_range("2024-02-28", periods=30, freq=frequency, tz=zone)

    def dated(rows):
        rows = rows.to_pandas()
        return rows.assign(ds=dates[rows.ds], cutoff=dates[rows.cutoff])

    wanted = ForecastIntervals(backtest).predict(forecast, 0.1)
    found = ForecastIntervals(dated(backtest)).predict(dated(forecast).drop(columns="cutoff"), 0.1)
    assert found.horizon[:3].tolist() == [1, 3, 4]
    np.testing.assert_allclose(found.upper, wanted.upper)


def test_prophets_frames_keep_their_index_and_their_past():
    backtest, _ = panel(series=1, windows=12)
    days = pd.date_range("2024-01-01", periods=53)
    rows = backtest.drop("unique_id").rename({"m": "yhat"}).to_pandas()
    # Its cutoffs need not be times of the series.
    rows = rows.assign(ds=days[rows.ds], cutoff=days[rows.cutoff] + pd.Timedelta("12h"))
    forecast = pd.DataFrame({"ds": days, "trend": 1.0, "yhat": 200.0, "yhat_lower": 0.0})[::-1]
    bounds = ForecastIntervals(rows.assign(yhat_lower=0.0)).predict(forecast, 0.1)
    frame = bounds.to_pandas()
    assert frame.index.equals(forecast.index)
    assert frame.demur_horizon.tolist() == [4, 3, 2, 1] + [0] * 49
    assert frame.yhat_lower.notna().sum() == frame["yhat-hi-90"].notna().sum() == 4
    assert "'yhat_lower' are replaced" in " ".join(str(bounds).split())


def test_several_models_and_levels_are_each_as_they_are_alone():
    backtest, forecast = (rows.with_columns(other=pl.col("m") * 1.1) for rows in panel())
    bounds = ForecastIntervals(backtest.with_columns(note=pl.lit("a"))).predict(
        forecast, [0.2, 0.025]
    )
    alone = ForecastIntervals(backtest, models="other").predict(forecast, 0.025)
    assert bounds.to_frame()["other-hi-97.5"].to_list() == alone.upper.tolist()
    assert bounds.of("other", 0.025).lower.tolist() == alone.lower.tolist()
    assert bounds.to_frame()["m-lo-80"].to_list() == bounds.lower.tolist()
    assert bounds[[7, 2]].to_frame().equals(bounds.to_frame()[[7, 2]])


def test_new_series_are_covered():
    backtest, forecast = panel(series=2000)
    bounds = ForecastIntervals(backtest.filter(pl.col("unique_id") < 1000)).predict(forecast, 0.1)
    assert covered(bounds, forecast)[4000:].mean() == pytest.approx(0.9, abs=0.03)
    assert "lacks 1,000 of the series" in bounds.notes[0]


def test_constant_and_intermittent_series_are_covered_finitely():
    random = np.random.default_rng(0)
    rates = np.repeat([0, 0.02, 0.3, 5], 300)

    def sparse(rows):
        rate = rates[rows["unique_id"]]
        return rows.with_columns(m=np.rint(rate), y=random.poisson(rate))

    backtest, forecast = map(sparse, panel(series=1200))
    bounds = ForecastIntervals(backtest, bounds=(0, None)).predict(forecast, 0.1)
    assert covered(bounds, forecast).reshape(4, -1).mean(axis=1).min() > 0.85
    assert np.isfinite(bounds.widths).all()
    assert bounds.lower.min() == bounds.widths[:1200].max() == 0


def test_what_the_backtest_cannot_tell_is_infinite():
    backtest, forecast = panel()
    intervals = ForecastIntervals(backtest.filter(pl.col("ds") - pl.col("cutoff") < 4))
    with pytest.warns(DemurWarning, match="5 rows get .* only 3 steps ahead"):
        assert np.isinf(intervals.predict(forecast, 0.1).widths).tolist() == [0, 0, 0, 1] * 5
    with pytest.warns(DemurWarning, match="forecast is missing"):
        assert intervals.predict(forecast[:1].with_columns(m=np.nan), 0.1).lower == -np.inf
    with pytest.warns(DemurWarning, match="too few rows"):
        assert intervals.predict(forecast[:1], 0.001).upper == np.inf


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda rows: rows.drop("cutoff"), "no column 'cutoff'"),
        (lambda rows: rows.drop("m"), "no model"),
        (lambda rows: rows.clear(), "no rows"),
        (lambda rows: pl.concat([rows, rows[3]]), "Row 4 .* same series"),
        (lambda rows: rows.with_columns(cutoff="ds"), "not after its cutoff"),
        (lambda rows: rows.with_columns(ds=pl.lit("01/02/2024")), "no time"),
        (lambda rows: rows.with_columns(y=np.inf), "infinite in row 1"),
        (lambda rows: rows.with_columns(y=np.nan), "No row"),
        (
            lambda rows: rows.with_columns(pl.col("ds", "cutoff") * (pl.col("unique_id") % 2 + 1)),
            "differ in frequency",
        ),
    ],
)
def test_a_bad_backtest_is_refused(spoil, problem):
    with pytest.raises(InputError, match=problem):
        ForecastIntervals(spoil(panel()[0]))


def test_it_is_saved_with_what_it_learnt(tmp_path):
    backtest, forecast = panel()
    intervals = ForecastIntervals(backtest)
    intervals.update(intervals.predict(forecast, 0.1).to_frame())
    intervals.save(tmp_path / "saved.json")
    later = forecast.with_columns(pl.col("ds", "cutoff") + 4)
    for copy in demur.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(intervals)):
        assert copy.predict(later, 0.1).to_frame().equals(intervals.predict(later, 0.1).to_frame())
        copy.update(copy.predict(later, 0.1).to_frame())


def test_the_command_writes_saves_and_adapts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days = pl.col("ds", "cutoff").cast(pl.Int32).cast(pl.Date)
    backtest, forecast = panel()
    backtest.with_columns(days).to_pandas().to_csv("backtest.csv")
    forecast.with_columns(days).write_csv("forecast.csv")
    later = forecast.with_columns(pl.col("ds", "cutoff") + 4)
    later.with_columns(days).write_parquet("later.parquet")

    def run(line):
        done = CliRunner().invoke(app, ["forecast", *line.split()])
        assert done.exit_code == 0, done.output
        return done.stdout

    run("backtest.csv forecast.csv --alpha 10% --alpha 20% -o out.csv --save saved.json")
    intervals = ForecastIntervals(backtest)
    wanted = intervals.predict(forecast, [0.1, 0.2]).to_frame()
    np.testing.assert_allclose(pl.read_csv("out.csv")["m-hi-80"], wanted["m-hi-80"])
    line = "saved.json later.parquet --alpha 10% --actuals out.csv --save saved.json --json"
    intervals.update(wanted)
    width = intervals.predict(later, 0.1).widths.mean()
    assert json.loads(run(line))["bounds"][0]["mean_width"] == pytest.approx(width)


def test_actuals_must_be_saved_and_settled_options_may_be_repeated(tmp_path):
    backtest, forecast = panel()
    saved, later = tmp_path / "s.json", forecast.with_columns(pl.col("ds", "cutoff") + 4)
    options = {"alpha": 0.1, "bounds": (0, None), "id": "unique_id", "models": "m"}
    first = demur.forecast_file(backtest, forecast, save=saved, **options)
    options["actuals"] = first.bounds.to_frame()
    with pytest.raises(InputError, match=r"forgotten.*Add save=.*s\.json"):
        demur.forecast_file(saved, later, **options)
    with pytest.raises(InputError, match="bounds was settled otherwise"):
        demur.forecast_file(saved, later, save=saved, **options | {"bounds": (1, None)})
    with pytest.raises(InputError, match="the rows that predict returned"):
        first.calibrated.update(forecast["unique_id", "ds", "y"])
    demur.forecast_file(saved, later, save=saved, **options)
    assert len(demur.load(saved).ledgers) == 1


def test_a_coverage_given_as_alpha_is_doubted_once(tmp_path):
    backtest, forecast = panel()
    with pytest.warns(DemurWarning, match="For 90% covered, write alpha=0.1"):
        ForecastIntervals(backtest).predict(forecast, 0.9)
    backtest.write_csv(past := tmp_path / "backtest.csv")
    forecast.write_csv(future := tmp_path / "forecast.csv")
    done = CliRunner().invoke(app, ["forecast", str(past), str(future), "--alpha", "90%"])
    assert (done.exit_code, done.stderr.count("Warning")) == (0, 1)


def test_short_windows_a_week_apart_close_no_weekday():
    days = pd.date_range("2024-01-01", periods=60)
    backtest = panel(steps=3, stride=7)[0].to_pandas()
    backtest = backtest.assign(ds=days[backtest.ds], cutoff=days[backtest.cutoff])
    forecast = pd.DataFrame({"unique_id": 0, "cutoff": days[45], "ds": days[46:49], "m": 9.0})
    assert ForecastIntervals(backtest).predict(forecast, 0.1).horizon.tolist() == [1, 2, 3]


def test_ids_that_became_floats_are_the_same_series():
    backtest, forecast = panel()
    intervals, floats = ForecastIntervals(backtest), forecast.cast({"unique_id": pl.Float64})
    assert (intervals.predict(floats, 0.1).upper == intervals.predict(forecast, 0.1).upper).all()


def test_rows_without_bounds_do_not_count_as_covered():
    backtest, forecast = panel()
    intervals = ForecastIntervals(backtest)
    issued = intervals.predict(forecast, 0.1).to_pandas()
    intervals.update(issued.assign(**{"m-lo-90": np.nan, "m-hi-90": np.nan}))
    assert not intervals.ledgers[0].excess.any()


def test_a_time_zone_on_only_one_column_is_refused():
    hours, rows = pd.date_range("2024-01-01", periods=30, freq="h"), panel()[0].to_pandas()
    rows = rows.assign(ds=hours.tz_localize("America/New_York")[rows.ds], cutoff=hours[rows.cutoff])
    with pytest.raises(InputError, match="without a time zone"):
        ForecastIntervals(rows)


@pytest.mark.parametrize("written", [lambda times: times, lambda times: times.astype(str)])
def test_a_time_zone_on_only_one_table_is_refused(written):
    hours = pd.date_range("2024-01-01", periods=30, freq="h")

    def dated(rows, zone):
        rows, times = rows.to_pandas(), written(hours.tz_localize(zone))
        return rows.assign(ds=times[rows.ds], cutoff=times[rows.cutoff])

    backtest, forecast = panel()
    intervals = ForecastIntervals(dated(backtest, "America/New_York"))
    issued = intervals.predict(dated(forecast, "America/New_York"), 0.1).to_pandas()
    naive = dated(forecast, None)
    with pytest.raises(InputError, match="without a time zone"):
        intervals.predict(naive.drop(columns="cutoff"), 0.1)
    with pytest.raises(InputError, match="without a time zone"):
        intervals.update(issued.assign(ds=naive.ds))


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_nights_and_weekends_are_no_steps_of_business_hours(zone):
    # Each cutoff is at the end of a day, and summer time begins on 10 March.
    hours = pd.date_range("2024-03-01 16:00", periods=81, freq="bh").tz_localize(zone)
    backtest, forecast = panel(windows=9, steps=8)
    wanted = ForecastIntervals(backtest).predict(forecast, 0.1)
    backtest, forecast = (
        rows.assign(ds=hours[rows.ds], cutoff=hours[rows.cutoff])
        for rows in (backtest.to_pandas(), forecast.to_pandas())
    )
    saved = pickle.loads(pickle.dumps(ForecastIntervals(backtest)))
    for rows in forecast, forecast.drop(columns="cutoff"):
        found = saved.predict(rows, 0.1)
        np.testing.assert_allclose(found.upper, wanted.upper)
        assert found.notes == wanted.notes


def test_a_row_on_a_day_that_seemed_closed_is_a_step():
    days = pd.bdate_range("2024-01-01", periods=30)
    backtest = panel()[0].to_pandas()
    backtest = backtest.assign(ds=days[backtest.ds], cutoff=days[backtest.cutoff])
    forecast = pd.DataFrame({"unique_id": 0, "ds": pd.date_range(days[25], periods=4), "m": 9.0})
    friday = forecast.assign(ds=forecast.ds + pd.Timedelta(days=4))
    assert ForecastIntervals(backtest).predict(friday, 0.1).horizon.tolist() == [1, 2, 3, 4]


def test_without_cutoffs_a_forecast_starts_as_far_ahead_as_the_backtests_did():
    backtest, forecast = (rows.filter(pl.col("ds") - pl.col("cutoff") > 2) for rows in panel())
    found = ForecastIntervals(backtest).predict(forecast.drop("cutoff"), 0.1)
    assert found.horizon.tolist() == [3, 4] * 5
    assert "taken as 3 steps ahead" in found.notes[0]


def test_the_forecasters_own_bounds_are_kept_apart_from_those_that_adapt():
    backtest, forecast = panel()
    intervals, own = ForecastIntervals(backtest), ["m-lo-80", "m-hi-80", "m-lo-90", "m-hi-90"]
    bounds = intervals.predict(forecast.with_columns(**dict.fromkeys(own, pl.col("m"))), 0.1)
    assert bounds.to_frame()["own_m-hi-80"].to_list() == forecast["m"].to_list()
    assert "'m-hi-80' now start with 'own_'" in " ".join(str(bounds).split())
    intervals.update(intervals.predict(bounds.to_frame(), 0.05).to_frame())
    assert {ledger.alpha for ledger in intervals.ledgers} == {Fraction(1, 10), Fraction(1, 20)}


def test_a_monitor_points_to_the_metrics():
    with pytest.raises(InputError, match=r"demur\.metrics"):
        demur.Monitor(ForecastIntervals(panel()[0]))


def test_months_written_as_numbers_are_refused():
    rows = {"cutoff": 202410, "ds": [202411, 202412, 202501], "y": [1.0, 2, 3], "yhat": 1.0}
    with pytest.raises(demur.InputError, match="do not count evenly"):
        demur.ForecastIntervals(pl.DataFrame(rows))
