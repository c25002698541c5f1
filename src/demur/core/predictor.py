"""What every split conformal predictor does around its own score."""

from dataclasses import replace
from typing import Any, TypeVar

from demur.core.calibration import Calibration
from demur.core.comparison import Reader, judge
from demur.core.coverage import CoverageCounts, CoverageResult
from demur.core.errors import InputError
from demur.core.saved import Saveable
from demur.core.shift import verdict

Result = TypeVar("Result", bound=CoverageResult)


class SplitPredictor(Saveable):
    """Its state has a `calibration`, and a `comparison` that is None where shift is expected."""

    _state: Any

    @property
    def calibration(self) -> Calibration:
        """The hold-out's scores, with their groups and segments."""
        return self._state.calibration  # type: ignore[no-any-return]

    def _as_whole(self, result: Result, read: Reader, allow_shift: bool) -> Result:
        """Finish the result of a whole batch: check it for shift, and warn."""
        origin = result.origin
        assert origin is not None
        if shift := self._judge(read, origin.segments, allow_shift):
            result = replace(result, origin=replace(origin, shift=shift))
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

    def _verdict(self, counts: CoverageCounts, allow_shift: bool) -> str | None:
        if len(counts.totals) != len(self.calibration.segments) + 1:
            raise InputError("These counts were made by another predictor. Count with this one.")
        if not counts.findings.profile:
            return None
        found = self._state.comparison.findings(counts.findings.profile, self.calibration.segments)
        return verdict(found, allow_shift)
