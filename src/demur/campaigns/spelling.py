"""Keeping slips in typed answers from becoming classes."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from demur.answers import CANNOT_TELL, is_cannot_tell
from demur.answers.votes import Answer
from demur.base.errors import InputError
from demur.base.text import counted
from demur.base.wording import message, option
from demur.inputs.labels import UNKNOWN, Labels
from demur.labelling.ledger import Ledger, with_answers
from demur.review.returned import Returns
from demur.review.settling import MOST_NAMED
from demur.review.sheet import label_texts

LEAST_LIKENESS = 0.8
LONGEST_NAME = 100
_UNSURE = re.compile(
    r"\?+|(#?n/a|n\.a|not sure|unsure|uncertain|unclear|no idea|idk|(i )?do(n.?t| not) know)[.?!]*"
)
# Short words, as in "cat" and "car", or "type A" and "type B", often differ by one letter.
_LONG_WORD = re.compile(r"[^\W\d_]{5,}")


def tidied(given: list[Answer], ledger: Ledger) -> list[Answer]:
    """Spell each new class as most of these answers do."""
    given = _plain(given, ledger.classes)
    typed = Counter(str(one.label).strip() for one in given if one.label is not None)
    new = [text for text, _ in typed.most_common() if ledger.classes.code(text) == UNKNOWN]
    codes, classes = with_answers(ledger.classes, ledger.setup.listed, new, typed=True)
    names = label_texts(classes)
    usual = {text: names[code] for text, code in zip(new, codes, strict=True) if code is not None}
    return [
        one
        if one.label is None
        else one._replace(label=usual.get(str(one.label).strip(), one.label))
        for one in given
    ]


def _plain(given: list[Answer], classes: Labels) -> list[Answer]:
    """Take a class that was typed with a full stop, or in wide letters, for that class."""
    typed = {one.label: str(one.label) for one in given if one.label is not None}
    known, meant = classes.extended([*typed]), {}
    for label, text in typed.items():
        plain = unicodedata.normalize("NFKC", text).strip().removesuffix(".")
        is_slip = classes.code(label) == UNKNOWN and known.code(plain) >= 0
        meant[label] = plain if is_slip else label
    # In a column with blanks, pandas saves 3 as 3.0.
    if all(re.fullmatch(r"-?\d+\.0", text) for text in typed.values()):
        new = (label for label in typed if classes.code(label) == UNKNOWN)
        meant |= {label: typed[label].removesuffix(".0") for label in new}
    return [one if one.label is None else one._replace(label=meant[one.label]) for one in given]


def _meant(text: str, listed: Sequence[str]) -> str | None:
    """Return the class that a text misspells. With other digits, as in "type 4", it is no slip."""
    own, digits = text.strip().casefold(), re.findall(r"\d+", text)
    names = {name.casefold(): name for name in listed if re.findall(r"\d+", name) == digits}
    near = difflib.get_close_matches(own, names, 1, LEAST_LIKENESS)
    near += [name for name in names if sorted(name) == sorted(own)]
    return names[near[0]] if near else None


def _less_a_letter(text: str) -> list[str]:
    """Two texts share one of these if a letter was added, dropped, changed or moved."""
    own = text.casefold()
    words = _LONG_WORD.finditer(own) if len(own) <= LONGEST_NAME else ()
    return [own, *(own[:at] + own[at + 1 :] for word in words for at in range(*word.span()))]


def _near_commoner(given: Sequence[Answer], ledger: Ledger) -> dict[str, str]:
    """Return each new class that is one letter from a listed or a commoner one, with that.

    The test is narrower than for a list of classes, as "irrelevant" may well follow "relevant".
    """
    names, rows = label_texts(ledger.classes), Counter[str]()
    earlier = {*names}
    rows.update(names[code] for code in ledger.label[ledger.label >= 0].tolist())
    for text in (str(one.label) for one in given if one.label is not None):
        rows[text if (code := ledger.classes.code(text)) < 0 else names[code]] += 1
    listed = dict.fromkeys(names[: ledger.setup.listed])
    owners: dict[str, str] = {}
    slips = {}
    for text in listed | dict(rows.most_common()):
        keys = _less_a_letter(text)
        for other in () if text in earlier else filter(None, map(owners.get, keys)):
            if other in listed or other in earlier or rows[other] >= 2 * rows[text]:
                slips[text] = other
        for key in keys:
            owners.setdefault(key, text)
    return slips


def check_spelling(
    given: list[Answer], returns: Returns, ledger: Ledger, taken: Labels, is_listed: bool
) -> None:
    """Refuse an answer that is not among the `taken` classes, and seems to mean another."""
    listed = [*label_texts(ledger.classes)[: ledger.setup.listed if is_listed else 0], CANNOT_TELL]
    first = {str(one.label): one.row for one in given[::-1] if one.label is not None}
    new = [text for text in first if taken.code(text) == UNKNOWN and not is_cannot_tell(text)]
    near = _near_commoner(given, ledger)
    near |= {text: CANNOT_TELL for text in new if _UNSURE.fullmatch(text.casefold())}
    slips = {text: own for text in new[::-1] if (own := near.get(text) or _meant(text, listed))}
    if not slips:
        return
    places = {one.key.row: one.place for one in returns.every if one.label is not None}
    lines = [f"  {t!r} ({places[first[t]]()}): is {meant!r} meant?" for t, meant in slips.items()]
    count = counted(len(slips), "answer looks", "answers look")
    problem = "\n".join([f"{count} like a slip, so nothing was kept:", *lines[:MOST_NAMED], ""])
    hint = "Correct the sheet, or name each class that really is new with {}."
    raise InputError(problem, message(hint, option("new_labels")))
