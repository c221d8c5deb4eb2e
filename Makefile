# Each target installs what it needs into .venv. It takes Python 3.15+ and make.
PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable

.PHONY: demo serve test lint bench chaos up

demo: .venv/product
	$(BIN)/footpath simulate --out demo/mall
	$(BIN)/footpath run demo/mall/sightings.csv --places demo/mall/places.csv \
		--people demo/mall/people.csv --venue demo/mall/venue.toml --out demo/results

serve: .venv/product
	FOOTPATH_DATA_DIR=demo/data FOOTPATH_LOG_LEVEL=error $(BIN)/footpath serve --demo --port $(PORT)

# Much of the time is spent waiting for servers, so two files run at once.
test: .venv/test
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="patterns paths"` runs some of them.
bench: .venv/bench
	$(BIN)/python -m tests.benchmarks $(ONLY)

chaos: .venv/test
	$(BIN)/python -m tests.chaos 50

up: deploy/secrets.env
	docker compose build gateway
	docker compose up --detach --wait

deploy/secrets.env:
	umask 077 && $(PYTHON) deploy/make_secrets.py > $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "footpath needs Python 3.15+. Try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/product: pyproject.toml | $(BIN)/uv
	$(INSTALL) .
	@touch $@

.venv/test: pyproject.toml | $(BIN)/uv
	$(INSTALL) '.[test]'
	@touch $@ .venv/product

.venv/bench: pyproject.toml | $(BIN)/uv
	$(INSTALL) '.[test,bench]'
	@touch $@ .venv/test .venv/product
