"""A fitted estimator in place of what it calibrated, so that new rows can come as X."""

from collections.abc import Mapping
from typing import Any, Protocol, cast, runtime_checkable

from demur.drift.comparisons import refuse_given
from demur.inputs.arrays import ArrayLike
from demur.inputs.order import check_same_order
from demur.inputs.outputs import RowInputs


@runtime_checkable
class FittedWrapper(Protocol):
    alpha: Any

    def _calibrated(self) -> Any:
        """Return the selector or predictor of the hold-out."""

    def _model_outputs(self, X: object) -> tuple[ArrayLike, RowInputs]:
        """Return what that reads of new rows."""


def outputs_on(
    estimator: FittedWrapper, X: object, inputs: RowInputs, truth: Mapping[str, object]
) -> tuple[ArrayLike, RowInputs]:
    """Run the models, and add the row inputs that they give to the user's."""
    check_same_order({"X": X, **truth, **inputs})
    outputs, own = estimator._model_outputs(X)
    given = {name: one for name, one in inputs.items() if name in own}
    refuse_given(given, "comes from the estimator's own models.")
    return outputs, cast(RowInputs, {**inputs, **own})
