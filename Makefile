PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench studies

run: .venv/ready
	$(BIN)/harness run protocols/lds_heldout.yaml

test: .venv/ready
	$(BIN)/python -m pytest -n 2 --dist worksteal

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without these two settings, OpenBLAS chooses its fastest kernel, for the baselines too.
bench: .venv/ready
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

studies: .venv/ready
	$(BIN)/python -m pytest -m studies -s -q tests/studies -k "$(ONLY)"

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
