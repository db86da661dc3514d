PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/.ready

.venv/.ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[demo]' --group dev --group peers
	touch $@

demo: setup
	$(BIN)/inkmill demo $(if $(MINUTES),--minutes $(MINUTES))

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
