"""From rows as users give them to the numbers that the choice model weighs."""

from dataclasses import dataclass, replace

import numpy as np

from demur.inputs.arrays import Codes, Floats
from demur.selection.refinement.candidates import Candidates, FromLabel, FromMatrix, position_in
from demur.selection.refinement.transforms import Standard, Stretch

MOST_SEGMENTS = 32
# Among so few extra columns, a partner may be a chance match, and counts on its own as well.
FEW_COLUMNS = 16


@dataclass(frozen=True)
class RawRows:
    """Some rows' inputs. `scores` and `extra` are two-dimensional, and rounded to float32."""

    scores: Floats
    predicted: Codes
    segment: Codes
    extra: Floats


@dataclass(frozen=True)
class Partners:
    """The extra column that speaks for each class, as a second model's score for it would.

    It is the one that stands out most where that class is predicted, so neither the columns'
    names nor their order matter.
    """

    classes: Codes
    columns: Codes
    scale: Stretch

    @classmethod
    def learn(cls, extra: Floats, scaled: Floats, predicted: Codes) -> Partners | None:
        classes, place = np.unique(predicted, return_inverse=True)
        if not 2 <= len(classes) <= extra.shape[1]:
            return None
        totals = np.zeros((len(classes), extra.shape[1]))
        np.add.at(totals, place, Standard.learn(scaled)(scaled))
        columns = totals.argmax(axis=1).astype(np.int32)
        return cls(classes, columns, Stretch.learn(extra[:, columns].reshape(-1, 1)))

    def added_to(self, found: Candidates, extra: Floats) -> Candidates:
        """Add how far each candidate lies under the best class, by its partner."""
        place = position_in(self.classes, found.codes)
        scaled = self.scale(extra.take(self.columns, axis=1))
        best = scaled.max(axis=1, keepdims=True)
        gaps = (best - np.take_along_axis(scaled, place, axis=1)) * (place >= 0)
        evidence = np.dstack([found.evidence, gaps, np.sqrt(gaps), place >= 0])
        return replace(found, evidence=evidence, row_evidence=np.hstack([found.row_evidence, best]))


@dataclass(frozen=True)
class Features:
    """Finds each row's candidates, and adds its extra columns and segment to what is known of it.

    One of `matrix` and `label` is set. `segments` are the commonest in the rows learnt from.
    """

    matrix: FromMatrix | None
    label: FromLabel | None
    extra: Stretch | None
    partners: Partners | None
    segments: Codes

    @classmethod
    def learn(cls, rows: RawRows, truth: Codes, logits: bool) -> Features:
        matrix = label = extra = partners = None
        if rows.scores.shape[1] > 1:
            matrix = FromMatrix.learn(rows.scores, logits)
        else:
            label = FromLabel.learn(rows.scores, rows.predicted, truth)
        if rows.extra.shape[1]:
            extra = Stretch.learn(rows.extra)
            partners = Partners.learn(rows.extra, extra(rows.extra), rows.predicted)
        segments, sizes = np.unique(rows.segment, return_counts=True)
        commonest = np.argsort(-sizes, kind="stable")[: MOST_SEGMENTS * (len(segments) > 1)]
        return cls(matrix, label, extra, partners, segments[commonest])

    def __call__(self, rows: RawRows) -> Candidates:
        source = self.matrix or self.label
        assert source is not None
        found = source(rows.scores, rows.predicted)
        if self.extra is None and not len(self.segments):
            return found
        extra = rows.extra if self.extra is None else self.extra(rows.extra)
        in_segment = rows.segment[:, None] == self.segments
        profile = np.hstack([found.profile, extra, in_segment])
        if self.partners is not None:
            found = self.partners.added_to(found, rows.extra)
            if extra.shape[1] > FEW_COLUMNS:
                extra = np.delete(extra, self.partners.columns, axis=1)
        row_evidence = np.hstack([found.row_evidence, extra, in_segment])
        return replace(found, row_evidence=row_evidence, profile=profile)
