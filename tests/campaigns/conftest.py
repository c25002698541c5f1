import pytest

from tests.campaigns.pools import POOL
from tests.labelling.pools import lighten_learner


@pytest.fixture(autouse=True)
def _pool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lighten_learner(monkeypatch.setattr)
    POOL.write_csv("pool.csv")
