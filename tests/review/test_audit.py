from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import fisher_exact, hypergeom

from demur.review.audit import Audit, NewClasses, exact_interval, most_wrong, pooled
from demur.review.merged import Merged
from demur.review.rows import Handout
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


@pytest.mark.parametrize(
    ("accepted", "drawn", "wrong", "blank"),
    [(1, 1, 0, 0), (50, 50, 7, 0), (300, 40, 0, 0), (300, 40, 3, 2), (700, 9, 4, 5), (90, 1, 0, 0)],
)
def test_the_bound_matches_its_definition(accepted, drawn, wrong, blank):
    audit, unchecked = Audit.of(drawn, drawn - blank, wrong, 0.95), accepted - drawn + blank
    expected = audits.most_wrong(accepted, drawn, wrong + blank, Fraction(95, 100)) - wrong
    assert most_wrong(audit, accepted, wrong, unchecked) == min(expected, unchecked)


@pytest.mark.parametrize("fate", ["answered", "blank", "deleted"])
def test_the_bound_holds_over_every_pair_of_audits_whatever_becomes_of_hard_rows(fate):
    accepted, rows, confidence = 7, np.arange(7), 0.7
    first, second = Handout("r", "", 3, 0), Handout("r", "", 2, 1)
    draws = [
        [np.isin(rows, own) for own in combinations(rows, one.drawn)] for one in (first, second)
    ]
    known, worst = {}, 0
    for errors in range(accepted + 1):
        is_wrong, failures = rows < errors, []
        is_lost = (rows < errors // 2 + 1) & (fate != "answered")
        for one, two in product(*draws):
            checked, back = (one | two) & ~is_lost, ~is_lost | (fate != "deleted")
            drawn, wrong = {first: one & back, second: two & back}, checked & is_wrong
            audit = pooled(drawn, checked, wrong, accepted, confidence)
            if audit not in known:
                known[audit] = most_wrong(audit, accepted, audit.wrong, accepted - audit.answered)
            failures.append(errors - wrong.sum() > known[audit])
        worst = max(worst, np.mean(failures))
    assert worst <= 1 - confidence
    assert worst > 0.15 or fate != "answered"


def test_a_deleted_audit_row_still_counts_as_drawn():
    back = np.ones(8, bool)
    audit = pooled({Handout("r", "", 10, 0): back}, back, ~back, 100, 0.95)
    assert (audit.rows, audit.answered) == (10, 8)


@pytest.mark.parametrize("found", [0, 2])
def test_a_new_class_is_a_shift_just_where_fishers_test_says_so(found):
    for rows in range(1, 15):
        p_value = fisher_exact([[found, 300 - found], [rows, 700 - rows]], "less").pvalue
        judged = NewClasses(["new"], rows, 0).against(found, 300, 700, 0.9)
        assert judged.is_shift == (p_value <= 0.1)


@pytest.mark.parametrize(
    ("drawn", "wrong", "is_broken"),
    [(20, 4, False), (20, 6, True), (100, 10, False), (100, 11, True)],
)
def test_the_promise_breaks_by_the_interval_or_by_the_errors_found(drawn, wrong, is_broken):
    audit = Audit.of(drawn, drawn, wrong, 0.95)
    merged = Merged(
        "labels.csv", 500, 0, 0, 0, alpha=0.1, accepted=100, corrected=wrong, audit=audit
    )
    assert merged.promise_broken == is_broken
