"""What every split conformal predictor does around its own score."""

from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from demur.base.errors import InputError
from demur.base.levels import Level
from demur.conformal.calibration import Calibration, Thresholds
from demur.conformal.results import CoverageCounts, CoverageResult, Summary
from demur.inputs.arrays import Floats
from demur.inputs.strata import Alpha
from demur.saving.saveable import Saveable
from demur.shift.check import Reader, judge
from demur.shift.histograms import verdict

Result = TypeVar("Result", bound=CoverageResult)


class Terms(NamedTuple):
    """What a level comes to: thresholds, and the promise that they keep."""

    thresholds: Thresholds
    promise: str


class SplitPredictor(Generic[Summary], Saveable):
    """Its state has a `calibration`, and a `comparison` that is None where shift is expected."""

    _state: Any
    _summary_type: type[Summary]
    _last_terms: tuple[object, Terms] | None = None

    @property
    def calibration(self) -> Calibration:
        """The hold-out's scores, with their groups and segments."""
        return self._state.calibration  # type: ignore[no-any-return]

    def threshold(self, alpha: Alpha, *, confidence: Level | None = None) -> Any:
        """Return the score at the edge of what is kept. It is infinite where rows are too few.

        With groups or segments, return a mapping from group, segment or (group, segment).
        """
        calibration = self.calibration
        if calibration.weighting is not None:
            raise InputError("With weights, each row or class has a threshold of its own.")
        table = self._as_documented(self._terms(alpha, confidence).thresholds.table[:-1])
        values, groups = table.ravel().tolist(), calibration.groups.names.values
        if calibration.segments.names is None:
            return dict(zip(groups, values, strict=True)) if len(groups) > 1 else values[0]
        keys = [calibration.segments.name(code) for code in range(len(table))]
        if len(groups) > 1:
            keys = [(group, segment) for segment in keys for group in groups]
        return dict(zip(keys, values, strict=True))

    def _as_documented(self, scores: Floats) -> Floats:
        return scores

    def summarise(
        self,
        counts: CoverageCounts,
        alpha: Alpha,
        *,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> Summary:
        """Check a whole batch for shift and return its summary, from its blocks' counts."""
        thresholds, promise = self._terms(alpha, confidence)
        segments, profile = self.calibration.segments, counts.findings.profile
        if len(counts.totals) != len(segments) + 1:
            raise InputError("These counts were made by another predictor. Count with this one.")
        found = self._state.comparison.findings(profile, segments) if profile else []
        return self._summary_type(counts, promise, thresholds, verdict(found, allow_shift))

    def _thresholds(self, alpha: Alpha, confidence: Level | None) -> Thresholds:
        return self.calibration.thresholds(alpha, confidence)

    def _promise(self, thresholds: Thresholds) -> str:
        raise NotImplementedError

    def _terms(self, alpha: Alpha, confidence: Level | None) -> Terms:
        """Return the terms at a level. The last are kept: services and streams ask again."""
        plain = type(alpha) is float and (confidence is None or type(confidence) is float)
        key, last = (alpha, confidence) if plain else object(), self._last_terms
        if last is None or last[0] != key:
            thresholds = self._thresholds(alpha, confidence)
            self._last_terms = last = key, Terms(thresholds, self._promise(thresholds))
        return last[1]

    def _as_whole(self, result: Result, read: Reader, allow_shift: bool) -> Result:
        """Finish the result of a whole batch: check it for shift, and warn."""
        origin = result.origin
        assert origin is not None
        if shift := self._judge(read, origin.segments, allow_shift):
            result = replace(result, shift=shift)
        if origin.is_troubled:
            result.summary.warn()
        return result

    def _judge(self, read: Reader, segment: Any, allow_shift: bool) -> str | None:
        if self._state.comparison is None:
            return None
        segments, rows = self.calibration.segments, len(self.calibration.scores.values)
        return judge(self._state.comparison, read, segment, segments, rows, allow_shift)

    def _as_part(self, result: Result, read: Reader) -> Result:
        """Finish the result of one block: count what the whole batch's shift check will need."""
        origin = result.origin
        assert origin is not None
        if self._state.comparison is None:
            return result
        profile = self._state.comparison.count(read(1), origin.segments)
        findings = replace(origin.findings, profile=profile)
        return replace(result, origin=replace(origin, findings=findings))
