PYTHON ?= python3
BIN := .venv/bin
TORCH := 2.13.0
CXX_FILES = $(shell find opharness tests benchmarks examples -name '*.h' -o -name '*.cpp' -o -name '*.asc')

.PHONY: run test lint venv

run: venv
	$(BIN)/pytest --opharness

# The tests start hundreds of interpreters, and the workers already fill every core.
# tests/conftest.py puts the longest files first.
test: venv
	$(BIN)/python -m compileall -q -x /samples/ opharness
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

venv: .venv/installed

# The CPU build goes in first: torch_npu aborts beside the CUDA build that PyPI gives by default.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'torch==$(TORCH)+cpu' || \
	    $(BIN)/pip install -q 'torch==$(TORCH)+cpu' --index-url https://download.pytorch.org/whl/cpu
	$(BIN)/pip install -q 'torch_npu==$(TORCH)' -e '.[dev]'
	touch $@
