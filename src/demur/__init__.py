"""Make any model's predictions safe to act on: decisions, sets and intervals with a guarantee."""

import lazy_loader

import demur.base.forks as _forks  # noqa: F401 (it must be there before any fork)

# The public names are listed in __init__.pyi. Each is imported when first used, because
# scikit-learn alone takes a second.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.2.0"
