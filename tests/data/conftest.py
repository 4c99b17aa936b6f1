from pathlib import Path

import numpy as np
import pytest

from harness_plugins.systems.recording import Recording


class Reading:
    """What the system makes of a source, seen through the problem that it builds."""

    def __init__(self, source, **options):
        system = Recording(**{"path" if isinstance(source, Path) else "data": source}, **options)
        self.defaults = system.defaults()
        context, horizon = self.defaults["context"], self.defaults["horizon"]
        self.problem = system.problem("main", context, horizon, np.random.default_rng(0))
        # Split in time, each test trajectory is a whole recording.
        self.trajectories = self.problem.test.trajectories
        self.states = self.trajectories[0]
        self.notes = "\n".join(self.problem.notes)


@pytest.fixture(scope="session")
def read():
    return Reading


@pytest.fixture(scope="session")
def read_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "data.csv"

    def reading(text, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Reading(path, **options)

    return reading
