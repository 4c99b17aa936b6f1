"""Whole runs of the command on large data files: a wide field, and a long recording."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

import harness

POINTS, FRAMES, ROWS = 100, 2000, 1_000_000
GIGABYTES, SECONDS = 4, 60
DMD_FAMILY = "dmd, ridge_dmd, total_dmd, gd_dmd, fb_dmd, edmd, hankel_dmd, optimized_dmd"


def measure() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        field, recording = Path(folder, "field.npz"), Path(folder, "recording.csv")
        _save_field(field)
        _save_recording(recording)
        name = f"A field of {POINTS**2:,} points x {FRAMES:,} frames"
        yield _run(f"{name}, the DMD family", field, "--set", f"methods=[{DMD_FAMILY}]")
        yield _run(f"{name}, the default baselines", field)
        yield _run(f"A CSV of {ROWS:,} dated rows x 3", recording, target=SECONDS)


def _save_field(path: Path) -> None:
    """Four travelling waves, with noise so that every context has full rank."""
    rng = np.random.default_rng(1618)
    t, x = 0.1 * np.arange(FRAMES), np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    field = 0.01 * rng.standard_normal((FRAMES, POINTS, POINTS))
    for across, along, frequency in rng.uniform(0.5, 3, (4, 3)):
        field += np.sin(across * x[:, None] + along * x - frequency * t[:, None, None])
    np.savez(path, t=t, u=field)


def _save_recording(path: Path) -> None:
    """Noise through a resonant filter, a row a minute."""
    noise = np.random.default_rng(1618).standard_normal((ROWS, 3))
    times = pd.date_range("2020-01-01", periods=ROWS, freq="min", name="time")
    states = signal.lfilter([1], [1, -1.9, 0.98], noise, axis=0)
    pd.DataFrame(states.round(4), times, list("abc")).to_csv(path)


def _run(name: str, path: Path, *options: str, target: float = np.inf) -> str:
    """In one process, so that its peak is that of the whole run. `target` is in seconds."""
    cube = path.with_suffix(".nc")
    line = [sys.executable, "-m", "harness", "run", path, "-o", cube, "--workers", "0", *options]
    log = path.with_suffix(".log")
    with log.open("w") as file:
        process = subprocess.Popen([*line, "--no-cache"], stdout=file, stderr=file)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise AssertionError(f"the run did not complete:\n{log.read_text()}")
    seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    outcomes = harness.open_cube(cube)["status"].values
    verdict = "" if gigabytes < GIGABYTES and seconds <= target else "  MISSED"
    targets = f"{GIGABYTES} GB" + (f" and {target} s" if target < np.inf else "")
    return (
        f"{name}: {seconds:.0f} CPU seconds, peak {gigabytes:.2f} GB (target {targets}){verdict}\n"
        f"    {np.count_nonzero(outcomes == 0):,} of {outcomes.size:,} forecasts are ok"
    )
