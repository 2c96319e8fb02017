PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest
MARKS := not production and not slow
TYPESCRIPT_CLIENT := tests/clients/typescript

.PHONY: run test test-production coverage lint lint-js bench

# Options for the server go in ARGS: make run ARGS="--port 9000"
run: $(VENV)/.run
	@$(BIN)/dynmodel serve $(ARGS)

# One worker more than CI has cores, since several tests wait for other processes.
# The tests start many processes, and each would compile the source again without its bytecode.
test: $(VENV)/.test
	PYTHONDONTWRITEBYTECODE= $(PYTEST) -n 3 --dist worksteal -m "$(MARKS)" $(ARGS)

# `make test` and the tests marked slow, measured. Python 3.12 and later can stop watching a line once it has run, which costs little.
coverage: $(VENV)/.test
	$(BIN)/coverage erase
	$(MAKE) test PYTEST="$(BIN)/coverage run -m pytest" MARKS="not production"
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# The tests marked slow, the browser tests, several processes under faults, the wheel, the fuzzed API and the generated clients.
# The cluster tests start PostgreSQL and Redis of their own. The files start in the order that tests/conftest.py gives.
test-production: $(VENV)/.production $(TYPESCRIPT_CLIENT)/node_modules/.installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -m "production or slow" $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

# The files that biome.json lists with a "!" are left out of both checks.
lint-js: node_modules/.installed
	node_modules/.bin/biome ci --error-on-warnings --colors=off
	$(PYTHON) .ci/check_js_types.py

# Some of them only: make bench ARGS="records conversion"
bench: $(VENV)/.bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dynmodel needs Python 3.11 or later: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch $(VENV)/.run $@

$(VENV)/.production: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,production]'
	@touch $(VENV)/.run $(VENV)/.test $@

$(VENV)/.lint: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	@touch $(VENV)/.run $(VENV)/.test $@

$(VENV)/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,bench]'
	@touch $(VENV)/.run $(VENV)/.test $@

node_modules/.installed: package.json
$(TYPESCRIPT_CLIENT)/node_modules/.installed: $(TYPESCRIPT_CLIENT)/package.json
node_modules/.installed $(TYPESCRIPT_CLIENT)/node_modules/.installed:
	cd $(dir $(@D)) && npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	@touch $@
