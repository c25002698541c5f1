"""`Rule.to_sql` accepts the rows that `Rule.decide` does, on real databases."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import product

import numpy as np
import pytest

import demur
from tests.selection import databases

SERVERS = [pytest.param(name, marks=pytest.mark.models) for name in ("postgresql", "mysql")]
SCORES = [0.1 * step + 0.05 for step in range(10)]


@dataclass
class Database:
    dialect: str
    cursor: object
    mark: str

    def only(self, **by_dialect):
        if self.dialect not in by_dialect:
            pytest.skip(f"{self.dialect} has no such thing")
        return by_dialect[self.dialect]

    def agrees(
        self, rule, rows, label="TEXT", score="DOUBLE PRECISION", segment="TEXT", plain=True
    ):
        """Compare row by row: in the database's own dialect, and if `plain` in the default too."""
        self.cursor.execute("DROP TABLE IF EXISTS t")
        columns = f"n INTEGER, predicted {label}, score {score}, segment {segment}"
        self.cursor.execute(f"CREATE TABLE t ({columns})")
        rows = [(number, *row, None)[:4] for number, row in enumerate(rows)]
        marks = ", ".join([f"({', '.join([self.mark] * 4)})"] * len(rows))
        self.cursor.execute(f"INSERT INTO t VALUES {marks}", [own for row in rows for own in row])
        _, said, scores, sites = map(list, zip(*rows, strict=True))
        inputs = {"segments": sites} if "segments" in rule.format.inputs else {}
        numbers = [
            None if isinstance(own, str) and not own[:1].isdigit() else own for own in scores
        ]
        expected = rule.decide(numbers, predicted=said, **inputs).accepted.tolist()
        assert 0 < sum(expected) < len(rows)
        for dialect in [self.dialect, None][: 2 if plain and self.dialect != "mysql" else 1]:
            self.cursor.execute(f"SELECT {rule.to_sql(dialect=dialect)} FROM t ORDER BY n")
            found = [own for (own,) in self.cursor.fetchall()]
            assert [row for row, a, b in zip(rows, found, expected, strict=True) if a != b] == []


@pytest.fixture(scope="module", params=["sqlite", "duckdb", *SERVERS])
def database(request):
    with getattr(databases, request.param)() as (connection, mark):
        yield Database(request.param, connection.cursor(), mark)


def rule_for(labels, segments=None):
    """A rule whose cut-off differs from each class and segment to the next."""
    cells = list(product(labels, segments or [None]))
    rows = [
        (score, label if score > 0.1 * (place % 8 + 1) else "other", label, segment)
        for place, (label, segment) in enumerate(cells)
        for score in SCORES * 40
    ]
    score, truth, said, site = map(list, zip(*rows, strict=True))
    inputs = {"predicted": said, "segments": site if segments else None}
    with pytest.warns(demur.DemurWarning, match="no class"):
        return demur.Selector(score, truth, classes=labels, by="class", **inputs).rule(0.2)


def rows_of(labels, *segments):
    return list(product([*labels, None], [*SCORES, None], *segments))


@pytest.mark.parametrize(
    ("labels", "others"),
    [
        (["a", "A", "cat"], [" a", "A ", "CAT", "á", "ä", "", " "]),
        (["e", "é", "ss", "Été"], ["E", "É", "è", "e\u0301", "ÉTÉ", "été", "ete"]),
        (["BILLING", "Straße", "ΟΔΟΣ"], ["Billing", "STRASSE", "οδος", "Οδος"]),
        (["😀", "😁", "猫"], ["😂", "犬"]),
        (["a", "a ", " a", "b"], ["a  ", " b"]),
        (["cat", "two\nlines", "t\tab"], ["cat\n", "\tcat\r\n", "two lines", "two\r\nlines"]),
        (["cat\n", "dog"], ["cat", " Cat"]),
        (["O'Brien", 'say "hi"', "x'); DROP TABLE t; --", "5%", "?", "{0}"], ["o'brien", "5x"]),
        (["1", "250", "250.0", "007"], ["1.0", "true", "7", "01"]),
    ],
)
def test_labels_are_matched_alike(database, labels, others):
    database.agrees(rule_for(labels), rows_of(labels + others))


def test_backslashes_are_read_alike_in_every_mode(database):
    labels = ["a\\b", "a\\nb", "a\nb", "end\\", "it\\'s", "\\\\", "é"]
    rule, rows = rule_for(labels), rows_of([*labels, "ab", "a\\\\b", "a\bb", "\\"])
    database.agrees(rule, rows, plain=False)
    if database.dialect == "mysql":
        query = f"SELECT {rule.to_sql(dialect='mysql')} FROM t ORDER BY n"
        database.cursor.execute(query)
        expected = database.cursor.fetchall()
        database.cursor.execute("SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', NAMES latin1")
        database.cursor.execute(query)
        found = database.cursor.fetchall()
        database.cursor.execute("SET sql_mode = DEFAULT, NAMES utf8mb4")
        assert found == expected
    with pytest.raises(demur.InputError, match="Pass dialect="):
        rule.to_sql()


def test_segments_are_matched_alike(database):
    rule = rule_for(["cat", "dog"], ["north", "nörth", "l'est", None])
    sites = ["north", " North", "nörth", "NÖRTH", "nórth", "l'est", None, "", " ", "west"]
    database.agrees(rule, rows_of(["cat", "dog"], sites))


def test_a_columns_own_collation_is_ignored(database):
    if database.dialect == "postgresql":
        loose = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
        database.cursor.execute(f"CREATE COLLATION loose ({loose})")
    kinds = database.only(
        sqlite=["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
        duckdb=["TEXT COLLATE NOCASE.NOACCENT"],
        postgresql=["TEXT COLLATE loose", 'TEXT COLLATE "tr-x-icu"'],
        mysql=["TEXT CHARSET latin1", "TEXT COLLATE utf8mb4_turkish_ci", "VARBINARY(9)"],
    )
    labels = ["a", "A", "e", "é", "BILL"]
    rule = rule_for(labels, ["o", "ö", None])
    for kind in kinds:
        rows = rows_of([*labels, "É", "è", "Bill"], ["o", "Ö", "ó", ""])
        database.agrees(rule, rows, label=kind, segment=kind, plain=False)


@pytest.mark.parametrize("labels", [["dog", "Cat", "fox"], [2, 0, 1]])
def test_enums_go_by_their_text(database, labels):
    texts, name = [str(label) for label in labels], f"enum_{labels[0]}"
    listed = f"ENUM ({', '.join(map(repr, texts))})"
    kind = database.only(duckdb=listed, mysql=listed, postgresql=name)
    if kind == name:
        database.cursor.execute(f"CREATE TYPE {name} AS {listed}")
    rule, rows = rule_for(labels, labels), rows_of(texts, texts)
    database.agrees(rule, rows, label=kind, segment=kind, plain=texts == labels)


@pytest.mark.parametrize(
    ("labels", "kind", "values"),
    [
        ([0, 1, -10], "INTEGER", [0, 1, -10, 7]),
        ([0, 1, 10], "DOUBLE PRECISION", [0.0, 1.0, 10.0, 1.5]),
        ([0.5, 1.0], "DECIMAL(9, 3)", [0.5, 1, 2]),
        ([2**53, 2**53 + 1], "BIGINT", [2**53, 2**53 + 1, 2**53 + 2]),
        (["0", "1", "10"], "INTEGER", [0, 1, 10, 7]),
        (["0", "1", "10"], "DOUBLE PRECISION", [0.0, 1.0, 10.0, 1.5]),
        ([False, True], "BOOLEAN", [False, True]),
        ([False, True], "INTEGER", [0, 1, 2]),
        ([date(2026, 1, 1), date(2026, 1, 2)], "DATE", ["2026-01-01", "2026-01-02", "2026-01-03"]),
    ],
)
def test_labels_of_other_types(database, labels, kind, values):
    database.agrees(rule_for(labels), rows_of(values), label=kind)


def test_a_word_is_not_the_class_zero(database):
    database.only(sqlite=True, postgresql=True, mysql=True)
    database.agrees(rule_for([0, 1]), rows_of(["0", "1", "unsure", "1st", ""]), plain=False)


def one_cutoff(wrong, right):
    truth = np.resize(["dog", "cat"], 400)
    return demur.Selector(np.resize([wrong, right], 400), truth, predicted=["cat"] * 400).rule(0.1)


@pytest.mark.parametrize("wrong", [0.6, 0.7, 0.1 + 0.2, 1 / 3, 0.85, 0.9])
def test_scores_are_compared_as_doubles(database, wrong):
    rule = one_cutoff(wrong, above := float(np.nextafter(wrong, 1)))
    database.agrees(rule, [("cat", wrong), ("cat", above)])
    decimals = [("cat", str(Decimal(repr(wrong)) + Decimal(step) / 1000)) for step in (-1, 0, 1)]
    for kind in "DECIMAL(20, 18)", "VARCHAR(30)":
        database.agrees(rule, decimals, score=kind)
    single = database.dialect == "mysql" and "FLOAT"
    narrow = [("cat", float(np.float32(wrong + step))) for step in (-0.01, 0, 0.01)]
    database.agrees(rule, narrow, score=single or "REAL")


def test_a_missing_score_is_never_accepted(database):
    rule = demur.Selector([0.5] * 99, ["cat"] * 99, predicted=["cat"] * 99).rule(0.1)
    odd = [] if database.dialect == "mysql" else [np.nan, np.inf, -np.inf]
    database.agrees(rule, [("cat", score) for score in (0.0, -5.0, None, *odd)])
    if database.dialect in ("sqlite", "mysql"):
        database.agrees(rule, [("cat", score) for score in ("0.0", "", "n/a")], score="TEXT")


def test_a_rule_that_accepts_nothing_is_false(database):
    rule = demur.Selector([1], ["cat"], predicted=["cat"]).rule(0.1)
    database.cursor.execute(f"SELECT {rule.to_sql(dialect=database.dialect)}")
    assert not database.cursor.fetchone()[0]


@pytest.mark.parametrize(
    ("column", "written"),
    [("order", '"ORDER"'), ("Intent_1", '"INTENT_1"'), ('"low"', '"low"'), ("a b", '"a b"')],
)
def test_snowflake_finds_a_column_as_it_would_unquoted(column, written):
    assert f"CAST({written} AS VARCHAR)" in rule_for(["cat"]).to_sql(column, dialect="snowflake")


@pytest.mark.parametrize(
    ("dialect", "written"),
    [
        *product(
            ["trino", "snowflake", "redshift"], ["('it' || CHR(92) || '''s' || CHR(10) || 'x')"]
        ),
        *product(["bigquery", "spark"], [r"'it\\\'s\nx'"]),
    ],
)
def test_warehouses_get_their_own_escapes_on_one_line(dialect, written):
    condition = rule_for(["it\\'s\nx"]).to_sql(dialect=dialect)
    assert written in condition
    assert condition.isprintable()
