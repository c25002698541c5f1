import pytest
from scipy.stats import hypergeom

from demur.review.audit import Audit, exact_interval
from tests.reference import audits


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (1, 1), (0, 30), (3, 200), (30, 30), (12, 25)])
def test_the_interval_matches_its_definition(hits, rows):
    expected = audits.exact_interval(hits, rows, 0.9)
    assert exact_interval(hits, rows, 0.9) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("skipped", [0, 0.5, 1])
def test_the_interval_covers_even_if_reviewers_skip_just_the_wrong_rows(skipped):
    accepted, drawn = 300, 40
    found = []
    for wrong in range(drawn + 1):
        blank = round(skipped * wrong)
        found.append(Audit.of(drawn, drawn - blank, wrong - blank, 0.95))
    for errors in range(accepted + 1):
        chances = hypergeom.pmf(range(drawn + 1), accepted, errors, drawn)
        assert chances[[each.low <= errors / accepted <= each.high for each in found]].sum() >= 0.95
