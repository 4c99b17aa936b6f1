"""The time and memory of the real command."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Usage:
    """Peak resident bytes: of all the processes together, and of the largest."""

    seconds: float
    together: int
    largest: int

    def __str__(self) -> str:
        return (
            f"{self.seconds:.2f} s, {self.together / 1e9:.2f} GB "
            f"({self.largest / 1e9:.2f} GB in one process)"
        )


def command(folder: str, *arguments: str, **variables: str) -> Usage:
    """Run `harness` in a folder, which also holds its cache."""
    start, together, largest = time.perf_counter(), 0, 0
    process = psutil.Popen(
        [sys.executable, "-m", "harness", *arguments],
        cwd=folder,
        env=os.environ | {"HARNESS_CACHE": f"{folder}/cache"} | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            sizes = [one.memory_info().rss for one in (process, *process.children())]
            together, largest = max(together, sum(sizes)), max(largest, *sizes)
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"harness {' '.join(arguments)} exited with {process.returncode}")
    return Usage(time.perf_counter() - start, together, largest)
