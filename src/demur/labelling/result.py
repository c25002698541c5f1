"""Every row of a pool with its label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import polars as pl

from demur.answers import MODEL, PERSON, is_empty_mark
from demur.base.public import Public
from demur.base.text import Paragraphs
from demur.inputs.arrays import Array, Codes, Mask
from demur.inputs.labels import Labels, gather
from demur.labelling.corrections import CORRECTED, KEPT, value_of
from demur.labelling.ledger import Ledger
from demur.labelling.records import NO_LABEL
from demur.labelling.summary import CampaignSummary
from demur.protocol.rows import RowResult


@dataclass(frozen=True, repr=False, eq=False)
class LabelledPool(RowResult, Public):
    """The labels of a campaign. The certificate holds for them only if `summary.certified`.

    Attributes:
        label: Each row's label, of shape (rows,). Before there is any model, None where unanswered.
        asked: Whether the campaign got an answer for each row. A `known` label was not asked for.
        by_person: Whether each label is an answer or was known, and not the model's.
        corrected: Of open-ended values, whether people found the model's wrong. Otherwise None.
        summary: The labels spent, the certificate, the learning curve and the classes' shares.
        estimator: A classifier for later rows, trained on the answers when first used. The
            certificate says nothing of its predictions.

    Examples:
        >>> import demur, numpy as np
        >>> x = np.linspace(-1, 1, 2000)
        >>> labelled = demur.Campaign(alpha=0.05, features=x).run(lambda rows: x[rows] > 0)
        >>> labelled.summary.certified, labelled.estimator.predict([-0.5, 0.5]).tolist()
        (True, [False, True])
    """

    per_row = ("codes", "asked", "by_person", "corrected")
    classes: Labels
    codes: Codes
    asked: Mask
    by_person: Mask
    summary: CampaignSummary
    train: Callable[[], Any]
    corrected: Mask | None = None

    @cached_property
    def label(self) -> Array:
        return self.classes.decode(self.codes)

    @cached_property
    def estimator(self) -> Any:
        return self.train()

    def __len__(self) -> int:
        return len(self.codes)

    def _array(self) -> Array:
        return self.label

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame of label, source ("person" or "model") and asked."""
        source = gather([MODEL, PERSON], np.where(self.codes < 0, -1, self.by_person))
        label = gather(self.classes.values, self.codes)
        return pl.DataFrame({"label": label, "source": source, "asked": self.asked})

    def paragraphs(self) -> Paragraphs:
        picked = "These rows were picked from a pool. What follows is only about the whole of it."
        return [*([] if self.whole is None else [picked]), *self.summary.paragraphs()]


def labelled_classes(
    ledger: Ledger, train: Callable[[], Any], guess: Callable[[], Codes] | None = None
) -> LabelledPool:
    """Return people's labels, and for the other rows the frozen ones, or until then a `guess`."""
    summary = CampaignSummary.of(ledger)  # first, as it reads on, and the labels must be its own
    by_person = ledger.label >= 0
    by_model = ledger.freeze.label if ledger.freeze else guess() if guess else NO_LABEL
    codes = np.where(by_person, ledger.label, by_model)
    # A slip that was corrected is no class, and must not make texts of numbers.
    used = np.union1d(np.arange(ledger.setup.listed), codes[codes >= 0])
    classes = Labels(ledger.classes.values[code] for code in used)
    codes = np.where(codes < 0, codes, np.searchsorted(used, codes)).astype(np.int32)
    return LabelledPool(classes, codes, ledger.is_answered.copy(), by_person, summary, train)


def labelled_values(
    ledger: Ledger, said: Array, known: Mapping[int, Any], train: Callable[[], Any]
) -> LabelledPool:
    """Return the values that the model `said`, with answers and `known` ones in their place."""
    summary, values = CampaignSummary.of(ledger), said.tolist()
    peoples = {row: value for row, value in known.items() if not ledger.is_answered[row]}
    peoples |= {row: value_of(own) for row, own in ledger.values.items() if own != KEPT}
    for row, value in peoples.items():
        values[row] = None if is_empty_mark(value) else value
    return LabelledPool(
        classes=_Values(values),
        codes=np.arange(ledger.rows, dtype=np.int32),
        asked=ledger.is_answered.copy(),
        by_person=ledger.label >= 0,
        summary=summary,
        train=train,
        corrected=ledger.label == CORRECTED,
    )


class _Values(Labels):
    """A value for each row. Texts stay objects: NumPy would make each as long as the longest."""

    @cached_property
    def array(self) -> Array:
        if {type(value) for value in self.values} in ({int}, {float}, {int, float}):
            return np.array(self.values)
        return np.fromiter(self.values, object, len(self))
