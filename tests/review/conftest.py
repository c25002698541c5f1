from tests.report.conftest import decided, truth

__all__ = ["decided", "truth"]
