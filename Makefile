PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: setup demo test test-all lint

setup: .venv/.ready

.venv/.ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[demo]' --group dev --group peers
	touch $@

demo: setup
	$(BIN)/inkmill demo $(if $(MINUTES),--minutes $(MINUTES))

# Much of a test's time is one process starting, so two files run at once. Idle threads must then not spin.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test: setup
	$(PYTEST) -m 'not thorough'

test-all: setup
	$(PYTEST)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
