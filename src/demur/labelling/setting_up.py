"""What a new campaign begins with, and whether a saved one began with the same."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from demur.answers import CANNOT_TELL
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import option
from demur.inputs.arrays import Array, Codes, Integers
from demur.inputs.factorize import factorize
from demur.inputs.labels import Labels
from demur.inputs.values import as_values, missing_values
from demur.labelling.corrections import CORRECTED, KEPT, are_right
from demur.labelling.given_answers import positions
from demur.labelling.given_values import values_digest
from demur.labelling.ledger import check_classes, with_answers
from demur.labelling.pool import Pool
from demur.labelling.records import NO_LABEL, Setup, Target, as_name
from demur.labelling.targets import groups_of, named_classes


def set_up(target: Target, pool: Pool, fingerprint: str, known: Any, is_segmented: bool) -> Setup:
    classes = pool.classes
    if unknown := [name for name in named_classes(target) if classes.code(name) < 0]:
        if len(classes) > 1 or pool.is_listed:
            problem = f"{some(unknown)} is not one of the classes {some(classes.values)}."
            raise InputError(problem, "If it is one, list them all with " + option("classes") + ".")
        classes = Labels([*classes.values, *dict.fromkeys(unknown)])
    listed = len(classes)
    groups_of(target, classes)
    codes = np.full(pool.rows, NO_LABEL, np.int32)
    if known is not None and pool.values is not None:
        rows, values = known_values(known, pool)
        is_right = are_right(pool.values[rows].tolist(), values.tolist(), target.within)
        codes[rows] = np.where(is_right, KEPT, CORRECTED)
        fingerprint += values_digest(values)
    elif known is not None:
        classes = _take_known(known, pool, classes, codes)
    names = [as_name(name, "classes") for name in classes.values]
    return Setup(target, fingerprint, names, listed, codes, is_segmented)


def _known_rows(known: Any, pool: Pool) -> tuple[Integers, Any]:
    if not isinstance(known, Mapping):
        return np.arange(pool.rows), known
    if pool.index is not None and pool.index.tolist() != list(range(pool.rows)):
        problem = "has keys that could be positions, or labels of the pool's index."
        raise InputError.about("known", problem, "Give one label a row, with None for the rest.")
    return positions(list(known), pool.rows, "known"), list(known.values())


def known_values(known: Any, pool: Pool) -> tuple[Integers, Array]:
    """Return the rows whose right value is known, and those values."""
    rows, given = (np.empty(0, np.int64), []) if known is None else _known_rows(known, pool)
    is_given = ~missing_values(values := as_values(given, "known"))
    return rows[is_given], values[is_given]


def _take_known(known: Any, pool: Pool, listed: Labels, codes: Codes) -> Labels:
    """Fill in `codes`, and return the classes with any new ones."""
    rows, known = _known_rows(known, pool)
    own, distinct = factorize(known, "known")
    check_classes(len(distinct))
    code_of, classes = with_answers(listed, len(listed), distinct, typed=False)
    new = [name for name in classes.values[len(listed) :] if name != CANNOT_TELL]
    # Known labels are never asked, so a mark for "no label" would be delivered as it stands.
    if not pool.is_listed:
        new = [name for name in new if Labels([-1]).code(name) == 0]
    if new:
        hint = "Leave a row with no label empty, or list every class with " + option("classes")
        raise InputError.about("known", f"holds {some(new)}, which is no listed class.", hint + ".")
    codes[rows] = np.array([NO_LABEL if code is None else code for code in code_of], np.int32)[own]
    return classes


def check_same(saved: Setup, given: Setup, path: FilePath | None) -> None:
    anew = "Resume it as it was begun, or give another path. Its answers are as they were."
    if saved.target.open_ended != given.target.open_ended:
        kind = "open-ended values" if saved.target.open_ended else "classes"
        raise InputError(f"The campaign in {path} was begun on {kind}.", anew)
    if (saved.fingerprint, len(saved.known)) != (given.fingerprint, len(given.known)):
        problem = f"{path} is the campaign of another pool: rows were changed, added or reordered."
        raise InputError(problem, anew)
    before, now = (msgspec.structs.asdict(each.target) for each in (saved, given))
    differing = ["alpha" if n == "group_alphas" else n for n in now if before[n] != now[n]]
    if saved.classes[: saved.listed] != given.classes[: given.listed]:
        differing.append("classes")
    if saved.classes != given.classes or not np.array_equal(saved.known, given.known):
        differing.append("known")
    if differing:
        problem = f"is not what the campaign in {path} was begun with."
        raise InputError.about(differing[0], problem, anew)
