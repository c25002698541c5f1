"""Opening what `save` wrote."""

from importlib import import_module
from typing import Any

from demur.base.atomic import FilePath
from demur.saving.saveable import read


def load(path: FilePath, *, model: str | None = None) -> Any:
    """Return the selector, rule, predictor or monitor that was saved at `path`.

    It gives the same results, bit for bit, as the one that was saved. With `model`, a file that
    was saved under another model's name is refused.
    """
    for package in ("sets", "intervals", "selection", "drift", "online.sets", "online.intervals"):
        import_module(f"demur.{package}")  # which registers its classes
    return read(path, model)
