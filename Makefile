# Every target does its own set-up, in .venv/. CONTRIBUTING.md says what each is for.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SOURCES := $(shell find shared services -name '*.py')
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock
export PATH := $(BIN):$(PATH)
# As pip does, trust the machine's own certificates.
export UV_SYSTEM_CERTS := true

# The tests that lean most on libraries. They include a whole `collective up`.
FLOOR_TESTS := tests/client tests/runtime/settings tests/runtime/telemetry tests/sensor \
	tests/focus/web/test_history_council_mcp.py tests/peers/test_setup.py \
	tests/tools/cli/test_up.py tests/tools/replay/files

# These kill, starve or back up a running system, and would take `make test` past five minutes.
SLOW_TESTS := tests/resilience/test_faults.py tests/resilience/test_backup.py \
	tests/resilience/test_overload.py tests/focus/notify/test_storm_live.py

.PHONY: demo test test-floors test-external lint bench lock clean nats-server

demo: .venv/compiled nats-server
	$(BIN)/collective demo

test: .venv/compiled nats-server .venv/extra-dev
	$(BIN)/pytest -q -n 2 --dist loadfile $(addprefix --ignore=,$(SLOW_TESTS))

# The package is built and installed, not linked, so this also tests what a wheel holds.
# The second install adds the test tools, and is not allowed to raise what the first one chose.
test-floors: .venv/bin/uv nats-server
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-floors
	$(BIN)/uv pip install --quiet --python .venv-floors --compile-bytecode \
		--refresh-package collective-ai --resolution lowest-direct '.[peers,mcp]'
	$(BIN)/uv pip freeze --quiet --python .venv-floors --exclude collective-ai >.venv-floors/floors.txt
	$(BIN)/uv pip install --quiet --python .venv-floors --constraints .venv-floors/floors.txt \
		--requirements pyproject.toml --extra test
	.venv-floors/bin/collective compile
	.venv-floors/bin/pytest -q -n 2 --dist loadfile $(FLOOR_TESTS)

test-external: .venv/compiled nats-server .venv/extra-dev .venv/extra-examples
	scripts/external-tools.sh
	$(BIN)/pytest -q -n 2 --dist loadfile tests/external $(SLOW_TESTS)

lint: .venv/extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/compiled nats-server .venv/extra-bench
	$(BIN)/python -m benchmarks.speed.throughput

# Follows pyproject.toml, and keeps the pins that still fit. UPGRADE=1 takes the newest of each.
lock: .venv/bin/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make lock' --output-file requirements.lock \
		$(if $(UPGRADE),--upgrade)

clean:
	rm -rf .venv .venv-floors .tools

nats-server: .venv/installed
	@$(BIN)/collective nats-server >/dev/null

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/bin/uv: | .venv/bin/pip
	$(BIN)/python -m pip install --quiet 'uv~=0.14.0'

.venv/installed: pyproject.toml requirements.lock | .venv/bin/pip
	$(INSTALL) --editable .
	touch $@

.venv/extra-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@

.venv/compiled: .venv/installed $(SOURCES)
	$(BIN)/python -m compileall -q shared services
	$(BIN)/collective compile
	touch $@
