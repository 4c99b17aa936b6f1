"""Print what each `bench_NAME.py` yields from its `measure()`, on one thread."""

import importlib
import os
import sys
from pathlib import Path

for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):  # Read when each library is first imported.
    os.environ[f"{library}_NUM_THREADS"] = "1"

names = [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*"))]
if set(sys.argv[1:]) - set(names):
    sys.exit(f"Choose from: {', '.join(names)}.")
for name in sys.argv[1:] or names:
    print(f"\n# {name}", flush=True)
    for line in importlib.import_module(f"benchmarks.bench_{name}").measure():
        print(line, flush=True)
