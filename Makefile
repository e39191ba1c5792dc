PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
KERNEL := $(wildcard native/Cargo.toml native/src/*.rs native/src/*/*.rs)

# The tests start lagscope hundreds of times; without bytecode, each start compiles it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test e2e lint kernel-check format snapshots screenshots bench dist clean

demo: $(INSTALLED)  ## Play a real recorded incident; INCIDENT=web plays one of a web stack
	$(BIN)/lagscope demo $(INCIDENT)

test: $(INSTALLED)  ## Everything that needs only Python
	$(BIN)/pytest -n auto --ignore tests/e2e

e2e: $(INSTALLED)  ## Real servers and terminals: needs root and .ci/packages
	$(INSTALL) '.[release]'
	$(BIN)/pytest tests/e2e

lint: $(INSTALLED)  ## Style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kernel-check:  ## The same for the native scanner, and its own tests
	cd native && cargo fmt --check && cargo clippy --locked --all-targets --features python -- -D warnings && cargo test --locked

format: $(INSTALLED)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

snapshots: $(INSTALLED)  ## Accept the screen as it is now
	$(BIN)/pytest tests/tui --snapshot-update

screenshots: $(INSTALLED)
	$(BIN)/python -m screenshots.make

bench: $(INSTALLED)
	$(INSTALL) '.[bench]'
	$(BIN)/python -m bench

dist: $(INSTALLED)  ## The sdist, the wheel and the self-contained archive
	$(INSTALL) '.[release]'
	$(BIN)/python -m release

clean:
	rm -rf .venv build dist native/target

$(INSTALLED): pyproject.toml constraints.txt $(KERNEL)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lagscope needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) '.[dev]'
	touch $@
