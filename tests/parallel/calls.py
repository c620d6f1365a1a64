"""What the tests have Dask's workers call."""

import os
import time

from threadpoolctl import ThreadpoolController

from elit_bert.parallel.threads import thread_count


def wait_for_the_others(folder, count, number):
    """Call 0 ends only after all the others. Each tells its process and its numbers of threads."""
    import numpy  # noqa: F401

    (folder / str(number)).touch()
    give_up = time.monotonic() + 120
    while number == 0 and len(os.listdir(folder)) < count:
        assert time.monotonic() < give_up, "a call is waiting behind this one"
        time.sleep(0.02)
    blas = ThreadpoolController().select(threading_layer="pthreads").info()
    return os.getpid(), {thread_count(), *(library["num_threads"] for library in blas)}
