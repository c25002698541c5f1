"""Tables behind URLs, against an S3 server on loopback."""

import io
import json
import os

import fsspec
import polars as pl
import pytest
from distributed import Client
from moto.server import ThreadedMotoServer

from demur import InputError, decide_file
from demur.io.parts import Parts
from demur.pipeline.cluster import LOCAL
from tests.pipeline.samples import BATCH, HOLDOUT, labels_in_memory

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def s3_server():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as monkeypatch:
        point_at(server, monkeypatch)
        yield (system := fsspec.filesystem("s3"))
    system.clear_instance_cache()
    server.stop()


def point_at(server, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def s3(s3_server):
    s3_server.mkdir("pets")
    yield s3_server
    s3_server.rm("pets", recursive=True)
    s3_server.invalidate_cache()


def test_a_worker_reads_and_writes_s3(s3):
    s3.pipe("pets/holdout.csv", HOLDOUT.write_csv().encode())
    s3.pipe("pets/batch/a.csv", BATCH[:100].write_csv().encode())
    BATCH[100:].write_parquet(buffer := io.BytesIO())
    s3.pipe("pets/batch/b.parquet", buffer.getvalue())
    inputs = "s3://pets/holdout.csv", "s3://pets/batch"
    in_process = {"processes": False, "protocol": "tcp://"}  # over which tasks are still pickled
    with Client(n_workers=1, set_as_default=False, **in_process, **LOCAL) as client:
        decide_file(*inputs, "s3://pets/out/", alpha=0.1, cluster=client, save="s3://pets/s.json")
    manifest = json.loads(s3.cat("pets/out/_manifest.json"))
    written = pl.concat(
        pl.read_csv(s3.cat(f"pets/out/{part['file']}")) for part in manifest["parts"]
    )
    assert written["demur_label"].to_list() == labels_in_memory()

    decide_file("s3://pets/s.json", "s3://pets/batch/*", "s3://pets/one.parquet", alpha=0.1)
    assert (
        pl.read_parquet(s3.cat("pets/one.parquet"))["demur_label"].to_list() == labels_in_memory()
    )
    with pytest.raises(InputError, match="also an input"):
        decide_file(*inputs, "s3://pets/batch/a.csv", alpha=0.1)
    with pytest.raises(InputError, match="Cannot find"):
        decide_file(inputs[0], "s3://pets/none.csv", alpha=0.1)


@pytest.mark.parametrize("output", ["s3://pets/out/", "s3://pets/out", "s3://pets/out/*.parquet"])
def test_a_folder_made_in_the_console_is_empty_and_one_run_takes_it(s3, output):
    s3.call_s3("put_object", Bucket="pets", Key="out/")

    def overtake(stage, rows, share):
        if stage == "Writing":
            with pytest.raises(InputError, match="Another run"):
                decide_file(HOLDOUT, BATCH[:50], output, alpha=0.1)
            late = Parts("s3://pets/out", ".csv")  # it found the folder empty a moment earlier
            with pytest.raises(InputError, match="Another run"), late.filling():
                pass

    decide_file(HOLDOUT, BATCH, output, alpha=0.1, progress=overtake)
    s3.invalidate_cache()
    names = [key.removeprefix("pets/out/") for key in s3.find("pets/out")]
    assert names == ["", "_demur.json", "_manifest.json", "part-000000.parquet"]
    assert len(pl.read_parquet(s3.cat(f"pets/out/{names[-1]}"))) == 300
    with pytest.raises(InputError, match="not empty"):
        decide_file(HOLDOUT, BATCH, output, alpha=0.1)
