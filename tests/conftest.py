import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes run side by side, and threads that compete for a core are very slow.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_folder_and_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / ".cache"))
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("HARNESS_REFERENCE_DATA")
    if not folder:
        pytest.skip("HARNESS_REFERENCE_DATA does not name the folder of third-party files")
    return Path(folder)


@pytest.fixture
def on_path(monkeypatch):
    """Let a shell find the command `harness`."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
