PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-production lint lint-js bench

# Options for the server go in ARGS: make run ARGS="--port 9000"
run: .venv/.run
	@$(BIN)/dynmodel serve $(ARGS)

# One worker more than CI has cores, since several tests wait for other processes.
# The tests start many processes, and each would compile the source again without its bytecode.
test: .venv/.test
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist worksteal -m "not production" $(ARGS)

# Several processes under faults, the wheel and the fuzzed API. The cluster tests start PostgreSQL and Redis of their own.
test-production: .venv/.production
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadfile -m production $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

# The only target that needs Node. The files that biome.json lists with a "!" are left out of both checks.
lint-js: node_modules/.installed
	node_modules/.bin/biome ci --error-on-warnings --colors=off
	$(PYTHON) .ci/check_js_types.py

# Some of them only: make bench ARGS="records conversion"
bench: .venv/.bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dynmodel needs Python 3.11 or later: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch .venv/.run $@

.venv/.production: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,production]'
	@touch .venv/.run .venv/.test $@

.venv/.lint: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	@touch .venv/.run .venv/.test $@

.venv/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,bench]'
	@touch .venv/.run .venv/.test $@

node_modules/.installed: package.json
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	@touch $@
