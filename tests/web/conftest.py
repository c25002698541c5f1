import pytest

from tests.labelling.pools import lighten_learner


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lighten_learner(monkeypatch.setattr)
