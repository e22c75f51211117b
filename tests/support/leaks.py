"""Finding what is left to the garbage collector, which would fail whichever test ran then."""

import gc
import warnings
from contextlib import contextmanager


@contextmanager
def nothing_left_open():
    """Run a whole event loop inside: a running one keeps its last error alive, and all that the error leads to."""
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        yield
        gc.collect()
    assert not caught, [str(warning.message) for warning in caught]
