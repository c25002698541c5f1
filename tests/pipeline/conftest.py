from pathlib import Path

import pytest

from demur.io import frames, text_files
from demur.pipeline import batch


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def holdout():
    from tests.pipeline.samples import HOLDOUT, save

    return save(HOLDOUT, Path("holdout.csv"))


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut a few hundred rows into several blocks, of which only the first keep their drafts."""
    monkeypatch.setattr(text_files, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(frames, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(batch, "KEPT_BYTES", 1500)
    monkeypatch.setattr(batch, "SMALLEST_ROOM", 0)
