import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import demur
from demur.cli.running import as_flag
from demur.report.page import write_page


class Page(HTMLParser):
    def __init__(self, result, command=None):
        super().__init__()
        if command:
            write_page(result, "report.html", command, as_flag)
        else:
            demur.write_report(result, "report.html")
        self.source = Path("report.html").read_text("utf-8")
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(self.source)
        pictures = (base64.b64decode(each.partition(",")[2]) for each in self.addresses)
        self.figures = ["".join(ElementTree.fromstring(each).itertext()) for each in pictures]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_of_decisions(truth):
    result = demur.decide_file("holdout.csv", "batch.csv", alpha=0.05, by="class")
    page = Page(result, command=["demur", "s3://me:secret@bucket/a.csv?token=secret", "<b>"])
    order = [
        f"{result.summary.accepted / 400:.1%} of 400 rows can be accepted",
        result.summary.promise,
        "exploratory",
        "voids the promise",
        "<script>",
        "More labels",
        "Merged groups",
        "--refine",
        "random sample of the same kind of rows. It",
        "demur s3://bucket/a.csv '<b>'",
        "batch.csv",
    ]
    assert re.search(".*".join(map(re.escape, order)), page.text, re.DOTALL)
    assert not page.tags & {"script", "link", "iframe"}
    assert "url(" not in page.source
    assert "<code>--refine</code>" in page.source
    assert all(address.startswith("data:image/svg+xml") for address in page.addresses)
    assert len(page.figures) == 4
    assert "$x_$" in page.figures[2]
    assert "O'Brien" not in page.text


def test_the_page_grows_with_neither_the_batch_nor_the_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)

    def rows(count, classes):
        sure, said = random.beta(5, 0.3, count), random.integers(classes, size=count)
        return sure, said, np.where(random.random(count) < sure, said, (said + 1) % classes)

    sizes = []
    for classes, batch in [(2, 5_000), (2, 100_000), (1_000, 100_000)]:
        sure, said, y = rows(60_000, classes)
        names = np.array([f"类 {code}\x01" for code in range(classes)])
        selector = demur.Selector(sure, names[y], predicted=names[said], by="class")
        sure, said, _ = rows(batch, classes)
        page = Page(selector.decide(sure, 0.03, predicted=names[said]))
        sizes.append(len(page.source))
    assert "988 more" in page.text
    assert sizes[1] < 1.05 * sizes[0]
    assert sizes[2] < 150_000


def test_a_shift_comes_before_the_promise(truth):
    batch = pl.read_csv("batch.csv").with_columns(pl.selectors.float() * 0.5 + 0.125)
    result = demur.decide_file("holdout.csv", batch, alpha=0.1, allow_shift=True)
    page = Page(result)
    assert page.text.index(result.summary.shift) < page.text.index(result.summary.promise)
    assert "Nothing can be accepted" in page.text


def test_the_page_of_a_rule_and_of_an_empty_batch(truth):
    rule = demur.rule_file("holdout.csv", alpha=0.1).calibrated
    page = Page(rule)
    assert "This rule accepts about" in page.text
    assert "with 90% confidence" in page.text
    empty = demur.decide_file("holdout.csv", pl.read_csv("batch.csv").clear(), alpha=0.1)
    assert "The batch has no rows" in Page(empty).text


def test_the_pages_of_sets_and_intervals(truth):
    sets = demur.sets_file("holdout.csv", "batch.csv", alpha=0.1, save="sets.json")
    page = Page(sets)
    assert sets.summary.promise in page.text
    assert f"{sets.summary.overall['mean_size']:.3g} at 10%" in page.figures[1]
    assert len(page.figures) == 4
    assert len(Page(demur.sets_file("sets.json", "batch.csv", alpha=0.1)).figures) == 2

    holdout = pl.DataFrame({"prediction": np.zeros(99), "y": np.arange(1.0, 100)})
    page = Page(demur.intervals_file(holdout, holdout.drop("y"), alpha=0.1))
    assert "99 intervals, 180 wide on average" in page.text
    assert "180 at 10%" in page.figures[1]
    assert len(Page(demur.Intervals([0, 1], [2, np.inf])).figures) == 1


def test_a_page_takes_a_result_and_the_name_of_a_page(decided):
    with pytest.raises(demur.InputError, match=r"end its name in \.html"):
        demur.write_report(decided, "batch.csv")
    with pytest.raises(demur.InputError, match="Pass the result"):
        demur.write_report(decided.calibrated, "report.html")
