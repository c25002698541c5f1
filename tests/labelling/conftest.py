import pytest

from demur.labelling import schedule
from tests.labelling.pools import lighten_learner


@pytest.fixture
def light_learner(monkeypatch):
    lighten_learner(monkeypatch.setattr)


@pytest.fixture
def few_rounds(monkeypatch):
    """Freeze after one round, and review in two. That changes the cost, and not the guarantee."""
    monkeypatch.setattr(schedule, "MOST_LEARNING_ROUNDS", {True: 1, False: 1})
    monkeypatch.setattr(schedule, "ROUNDS_AFTER_LEARNING", 3)
