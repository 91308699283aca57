"""The threads that fits run on."""

from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the limit below reaches it)
from threadpoolctl import ThreadpoolController


def fitting_threads(count: int) -> ThreadPoolExecutor:
    """Fits are many and small, so each gets one thread and they run side by side.

    A threaded BLAS is ten times slower on them. Torch may share the process, and keeps its threads.
    """

    def limit() -> None:
        libraries = ThreadpoolController()
        paths = [library["filepath"] for library in libraries.info() if "torch" not in library["filepath"]]
        libraries.select(filepath=paths).limit(limits=1)

    return ThreadPoolExecutor(count, thread_name_prefix="fit", initializer=limit)
