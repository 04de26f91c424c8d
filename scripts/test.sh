#!/bin/sh
# Install into a virtual environment, then lint, type-check, check the import layers and test.
set -eu
cd "$(dirname "$0")/.."

venv=${THYROSCOPE_VENV:-.venv}
[ -d "$venv" ] || "${PYTHON:-python$(cat .python-version)}" -m venv "$venv"
PATH="$(cd "$venv" && pwd)/bin:$PATH"
python -m pip install --quiet --editable ".[train,cluster,dev]"

ruff check .
ruff format --check .
mypy
lint-imports
# Many tests wait on a simulated stage, so three run at once, each with one core for torch.
OMP_NUM_THREADS=1 pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder "$@"
