# Every target does its own set-up, in .venv/.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SOURCES := $(shell find shared services -name '*.py')
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-external lint bench clean

demo: .venv/compiled .venv/bin/nats-server
	$(BIN)/collective demo

test: .venv/compiled .venv/bin/nats-server .venv/extra-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

test-external: .venv/compiled .venv/bin/nats-server .venv/extra-dev
	scripts/external-tools.sh
	$(BIN)/pytest -q tests/external

lint: .venv/extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/compiled .venv/bin/nats-server .venv/extra-bench
	$(BIN)/python -m benchmarks.speed.throughput

clean:
	rm -rf .venv .tools

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/extra-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

# Numba notices a change only in a kernel's own file, so any change clears its cache.
.venv/compiled: .venv/installed $(SOURCES)
	find shared services -name '*.nb[ic]' -delete
	$(BIN)/python -m compileall -q shared services
	$(BIN)/collective compile
	touch $@

.venv/bin/nats-server: | .venv/installed
	scripts/nats-server.sh $@
