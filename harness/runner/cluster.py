"""Running the same tasks on a Dask cluster, with no shared file system."""

import threading
import time
import uuid
import warnings
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from harness.errors import InputError, require
from harness.results import Status
from harness.runner.calls import Fault
from harness.runner.worker import Order, Worker

CONNECT_SECONDS = 10

_per_thread = threading.local()


class ClusterExecutor:
    """Each Dask thread drives a worker process, so faults end as they do on one machine."""

    def __init__(self, address: str) -> None:
        require("distributed", extra="dask")
        import distributed

        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler: no Dask scheduler answers at {address} ({error}). "
                "Give the address that `dask scheduler` printed."
            ) from error
        self.sent: dict[str, Any] = {}
        self.running: set[Any] = set()
        self.threads, self.counted_at = 0, -float("inf")

    @property
    def capacity(self) -> int:
        # Workers come and go on a queueing system.
        if time.monotonic() - self.counted_at > 5:
            self.threads, self.counted_at = sum(self.client.nthreads().values()), time.monotonic()
        return 2 * max(self.threads, 1)

    def submit(self, order: Order, blobs: Mapping[str, bytes]) -> Future[Any]:
        for key in blobs.keys() - self.sent.keys():
            # As a task rather than scattered, so the scheduler can restore it if a worker dies.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                name = f"data-{uuid.uuid4().hex}"
                self.sent[key] = self.client.submit(bytes, blobs[key], key=name)
        inputs = [self.sent[key] for key in order.inputs]
        remote = self.client.submit(_run, _Opaque(order), *inputs, pure=False)
        future: Future[Any] = Future()
        self.running.add(remote)

        def finish(done: Any) -> None:
            try:
                future.set_result(done.result())
            except BaseException as error:
                future.set_result(Fault(Status.error, f"the cluster lost the task: {error!r}"))
            self.running.discard(remote)

        remote.add_done_callback(finish)
        return future

    def close(self) -> None:
        self.client.close()


class _Opaque:
    """Keeps Dask from searching an order's fields for tasks and keys."""

    def __init__(self, order: Order) -> None:
        self.order = order


def _run(wrapped: _Opaque, *inputs: bytes) -> Any:
    if not hasattr(_per_thread, "worker"):
        _per_thread.worker = Worker()
    order = wrapped.order
    return _per_thread.worker.run(order, dict(zip(order.inputs, inputs, strict=True)))
