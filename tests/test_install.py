"""Installing outside the checkout, in an environment that has the dependencies and nothing else."""

import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from manual import follow, shell
from support import ROOT

QUICK_RUN = "harness run lds_heldout --method persistence --set system.training_trajectories=2"


@pytest.fixture
def environment(tmp_path):
    """Dependencies are linked rather than downloaded, so that this needs no network."""
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "forecast_harness" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    (home / "bin/pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
    (home / "bin/pip").chmod(0o755)
    # pip reads its negative options backwards: 0 turns isolation off.
    settings = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PYTHONPATH": ""}
    variables = os.environ | settings | {"PATH": f"{home}/bin:{os.defpath}"}
    shell("! python -c 'import harness'", variables)
    return variables


@pytest.fixture
def clone():
    ignored = shutil.ignore_patterns(".*", "build", "results", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, Path("forecast-harness").resolve(), ignore=ignored)


def test_the_tutorial_leads_from_installing_to_a_report(environment, clone):
    follow(ROOT / "docs/tutorial.md", environment)
    assert "seasonal" in Path("tides.html").read_text()


def test_a_wheel_holds_every_file_and_takes_a_plugin_package(environment, clone):
    shell(f"'{sys.executable}' -m build --no-isolation --outdir dist '{clone}'")
    shell("pip install dist/*.whl", environment)
    [installed] = Path("environment").glob("lib/*/site-packages")
    places = {"harness": "harness", "plugins": "harness_plugins", "protocols": "harness/protocols"}
    for source, target in places.items():
        files = [path.relative_to(clone / source) for path in (clone / source).rglob("*.*")]
        assert [path for path in files if not (installed / target / path).exists()] == []
    shutil.rmtree(clone)
    shell("harness new method relax --package; pip install ./relax", environment)
    shell("mv relax/test_relax.py .; rm -r relax; python -m pytest test_relax.py", environment)
    assert "relax" in shell(
        f"{QUICK_RUN} --set 'methods=[persistence, relax]' --method relax", environment
    )


def test_a_git_url_installs(environment, clone):
    commit = "git -c user.name=test -c user.email=test@example.invalid commit -qm all"
    shell(f"cd '{clone}'; git init -q; cp '{ROOT}/.gitignore' .; git add .; {commit}")
    shell(f"pip install 'git+{clone.as_uri()}'", environment)
    shutil.rmtree(clone)
    assert "persistence" in shell(QUICK_RUN, environment)
