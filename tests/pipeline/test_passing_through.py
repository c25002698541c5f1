"""Every column and every current row of a batch reaches the output."""

import io
import json
from pathlib import Path
from urllib.parse import urlsplit

import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from demur import InputError, decide_file
from demur.io import paths
from demur.io.cells import plain
from tests.pipeline.samples import BATCH, HOLDOUT, labels_in_memory, load, save

ROWS = len(BATCH)
TEXT_OUTPUTS = [Path("out.csv"), Path("out.jsonl"), Path("out.xlsx")]
INDIA = pd.Timestamp("2026-01-01 09:00+05:30")


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("cells", "text"),
    [
        (pd.period_range("2026-01", periods=ROWS, freq="M"), "2026-01"),
        (pd.interval_range(0, ROWS, closed="left"), "[0, 1)"),
        ([{"bytes": b"\xff", "path": "a"}] * ROWS, '{"bytes":"/w==","path":"a"}'),
        ([[b"\xff"], None] * (ROWS // 2), '["/w=="]'),
        (pd.date_range(INDIA, periods=ROWS), "03:30:00"),
    ],
)
def test_odd_columns_are_written_as_they_are_shown(cells, text, stored):
    batch = frame = BATCH.to_pandas().assign(odd=cells)
    if stored:
        frame.to_parquet(batch := "b.parquet")
    for output in TEXT_OUTPUTS:
        decide_file(HOLDOUT, batch, output, alpha=0.1)
        written = load(output)["odd"]
        if written.dtype.is_nested():
            assert written.to_list()[0] == json.loads(text)
        else:
            assert text in written[0]
        assert written.null_count() == frame["odd"].isna().sum()
    decide_file(HOLDOUT, batch, "out.parquet", alpha=0.1)
    assert pd.read_parquet("out.parquet")["odd"][0] == frame["odd"][0]


def test_columns_that_only_pandas_holds():
    odd = {
        "bin": pd.cut(np.arange(ROWS), [-1, 10, ROWS]),
        "mixed": [1, "a", None] * (ROWS // 3),
        "sparse": pd.arrays.SparseArray(np.arange(ROWS)),
        "image": [np.zeros((2, 1), int)] * ROWS,
    }
    decide_file(HOLDOUT, BATCH.to_pandas().assign(**odd), "out.csv", alpha=0.1)
    assert load(Path("out.csv"))[list(odd)].row(2) == ("(-1, 10]", None, "2", "[[0], [0]]")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "unit",
    [
        "Y",
        "Y-JUN",
        "Q",
        "Q-MAR",
        "M",
        "2M",
        "W",
        "W-MON",
        "W-SAT",
        "D",
        "B",
        "h",
        "min",
        "5min",
        "s",
        "ms",
        "us",
        "ns",
    ],
)
def test_periods_are_worded_as_pandas_words_them(unit):
    periods = pd.PeriodIndex.from_ordinals([*range(-9, 9), 55], freq=unit).insert(0, pd.NaT)
    column = pl.from_pandas(pd.Series(periods))
    assert plain(column).to_list() == [None, *map(str, periods[1:])]


def test_a_period_can_be_the_segment():
    months = {"north": "2026-01", "south": "2026-02"}
    holdout, batch = (
        rows.assign(site=pd.PeriodIndex(rows["site"].map(months), freq="M"))
        for rows in (HOLDOUT.to_pandas(), BATCH.to_pandas())
    )
    found, right = (
        decide_file(*tables, alpha=0.1, segment="site").to_frame().collect()["demur_label"]
        for tables in ((holdout, batch), (HOLDOUT, BATCH))
    )
    assert found.equals(right)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(7, 7 + 2 * ROWS, 2, name="key"),
        pd.Index([f"k{row}" for row in range(ROWS)], name="key"),
        pd.MultiIndex.from_product([range(ROWS // 2), ["a", "b"]], names=["key", "part"]),
    ],
)
def test_a_named_index_is_kept(index, stored, small_blocks):
    batch = BATCH.to_pandas().set_axis(index)
    if stored:
        batch.to_parquet(batch := "b.parquet")
    written = decide_file(HOLDOUT, batch, alpha=0.1).to_frame().collect()
    assert written["demur_label"].to_list() == labels_in_memory()
    for name in index.names:
        assert written[name].to_list() == index.get_level_values(name).tolist()


def test_an_index_that_is_a_column_too_is_kept_once():
    batch = BATCH.to_pandas().set_index("id", drop=False)
    assert decide_file(HOLDOUT, batch, alpha=0.1).to_frame().collect().columns[:5] == BATCH.columns


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_folders_give_their_partition_columns(suffix, small_blocks):
    for (site,), rows in BATCH.group_by("site"):
        (folder := Path(f"run=1/b/_day=3/site={site}")).mkdir(parents=True)
        save(rows.drop("site"), folder / f"part{suffix}")
    right = decide_file(HOLDOUT, BATCH, alpha=0.1, segment="site").to_frame().collect()
    for output in map(Path, ("out.csv", "out.jsonl", "out.parquet")):
        decide_file(HOLDOUT, "./run=1/b", output, alpha=0.1, segment="site")
        written = load(output).sort("id")
        assert written["id", "site", "demur_label"].equals(right["id", "site", "demur_label"])
        assert set(written["_day"]) == {"3"}
        assert "run" not in written.columns


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    "marker", ["_delta_log/0.json", "metadata/snap-1.avro", ".hoodie/hoodie.properties"]
)
def test_a_table_with_a_log_is_refused(marker):
    Path("t", marker).parent.mkdir(parents=True)
    Path("t", marker).touch()
    Path("t/day=1").mkdir()
    parts = [save(BATCH, Path(f"t/day=1/{name}.parquet")) for name in ("old", "new")]
    for batch in ("t", "t/day=1", "t/*/*.parquet", parts):
        with pytest.raises(InputError, match="hold its deleted rows too"):
            decide_file(HOLDOUT, batch, alpha=0.1)
    assert decide_file(HOLDOUT, parts[1], alpha=0.1).summary.rows == ROWS


class Hosted(MemoryFileSystem):
    """Like HDFS, it takes its host from the URL, and leaves that out of the names that it lists."""

    protocol = "hosted"

    def __init__(self, host):
        assert host == "node:8020"
        super().__init__()

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {"host": urlsplit(path).netloc}

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("hosted://node:8020"))


class InContainer(Hosted):
    """Like Azure's, its names start with the container, and lack the account."""

    protocol = "contained"

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {"host": urlsplit(path).netloc.partition("@")[2]}

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("contained://").replace("@node:8020", ""))


@pytest.mark.parametrize("start", ["hosted://node:8020", "contained://box@node:8020"])
@pytest.mark.parametrize("end", ["", "/", "/*/*", "/site=[ns]*/part.*"])
def test_the_files_of_a_url_keep_its_host(start, end, monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, "pseudo_dirs", [""])
    for kind in (Hosted, InContainer):
        fsspec.register_implementation(kind.protocol, kind, clobber=True)
    files = [f"{start}/b/site=north/part.csv", f"{start}/b/site=south/part.parquet"]
    BATCH[100:].write_parquet(buffer := io.BytesIO())
    for file, content in zip(
        files, (BATCH[:100].write_csv().encode(), buffer.getvalue()), strict=True
    ):
        paths.remote(file).pipe(file, content)
    result = decide_file(HOLDOUT, f"{start}/b{end}", alpha=0.1)
    assert result.batch_files == files
    assert result.to_frame().collect()["demur_label"].to_list() == labels_in_memory()
