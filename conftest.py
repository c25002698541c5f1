"""Settings for the tests and the doctests."""

import gc
import hashlib
import os
from pathlib import Path

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.both_forms"]

ROOT = Path(__file__).parent


def kernel_fingerprint():
    sources = (path.read_bytes() for path in sorted((ROOT / "src").rglob("*.py")))
    compiled = (code for code in sources if b"@kernel" in code or b"import numba" in code)
    return hashlib.sha256(b"".join(compiled)).hexdigest()


# Numba's cache misses an edit to a helper in another file, and would then run the old code.
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".numba_cache" / kernel_fingerprint()[:16])

# With so many libraries loaded, the collector's passes would take a twentieth of the run.
gc.set_threshold(50_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
