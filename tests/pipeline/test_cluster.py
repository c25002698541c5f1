"""A real scheduler and worker processes, on loopback, give one machine's output."""

import json
import os
from pathlib import Path

import dask.dataframe
import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from polars.testing import assert_frame_equal

from demur import InputError, apply_file, decide_file, intervals_file, rule_file, sets_file
from demur.pipeline.cluster import LOCAL
from tests.pipeline.samples import BATCH, HOLDOUT, labels_in_memory, load, outputs, prices, save

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def in_files(frame, edges):
    """Split a frame into files of mixed formats, and return their folder."""
    Path("batch").mkdir()
    for number, (start, stop) in enumerate(zip([0, *edges], [*edges, len(frame)], strict=True)):
        save(frame[start:stop], Path(f"batch/{number:02}.{['parquet', 'csv'][number % 2]}"))
    return "batch"


def parts_of(folder):
    manifest = json.loads(Path(folder, "_manifest.json").read_text())
    names = [part["file"] for part in manifest["parts"]]
    assert sorted(path.name for path in Path(folder).glob("*part*")) == names
    return pl.concat(load(Path(folder, name)) for name in names)


@pytest.mark.parametrize("job", [decide_file, apply_file, sets_file, intervals_file])
def test_every_job_gives_one_machines_rows(client, job):
    held, batch, settings = HOLDOUT, BATCH, {"alpha": 0.1, "segment": "site"}
    if job is intervals_file:
        held, batch = prices(200, 0), prices(300, 1).drop("actual", "spread")
    if job is apply_file:
        held, settings = rule_file(outputs(2000, 2), alpha=0.1).calibrated, {}
    alone = job(held, batch, **settings)
    folder = in_files(batch, [1, 1, 40, 290])
    spread = job(held, folder, "out/", cluster=client.scheduler.address, **settings)
    assert_frame_equal(parts_of("out"), alone.to_frame().collect(), check_exact=True)
    assert str(spread.summary) == str(alone.summary)


def test_one_file_and_a_workers_message(client):
    decide_file(HOLDOUT, in_files(BATCH, [100]), "out.csv", alpha=0.1, cluster=client)
    assert load(Path("out.csv"))["demur_label"].to_list() == labels_in_memory()
    with Path("batch/01.csv").open("a") as file:
        file.write("x,high,0,0,north\n")
    with pytest.raises(InputError, match=r"01\.csv, line 202"):
        decide_file(HOLDOUT, "batch", "out/", alpha=0.1, cluster=client)


@pytest.mark.parametrize("partitions", [1, 7])
def test_a_dask_frame_goes_in_and_comes_out(client, partitions):
    frame = dask.dataframe.from_pandas(BATCH.to_pandas(), npartitions=partitions)
    result = decide_file(HOLDOUT, frame, "out/", alpha=0.1, by="class", cluster=client)
    decided = result.to_frame()
    assert decided.npartitions == partitions
    for rows in (parts_of("out"), pl.from_pandas(client.compute(decided).result())):
        assert rows["demur_label"].to_list() == labels_in_memory(by="class")
        assert rows["id"].equals(BATCH["id"])


def test_a_worker_killed_while_writing_loses_and_doubles_no_row(client):
    marker = Path("killed").absolute()

    class DiesOnce(WorkerPlugin):
        def setup(self, worker):
            from demur.io.writing import ParquetWriter

            write = ParquetWriter.write

            def write_and_die(self, path, pieces):
                write(self, path, pieces)
                if "part-000003" in path.name and not marker.exists():
                    marker.touch()
                    os._exit(1)

            ParquetWriter.write = write_and_die

    client.register_plugin(DiesOnce())
    decide_file(HOLDOUT, in_files(BATCH, range(40, 300, 40)), "out/", alpha=0.1, cluster=client)
    assert marker.exists()
    assert_frame_equal(parts_of("out"), decide_file(HOLDOUT, BATCH, alpha=0.1).to_frame().collect())
