import pytest

from tests.campaigns.pools import POOL


@pytest.fixture(autouse=True)
def _pool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    POOL.write_csv("pool.csv")
