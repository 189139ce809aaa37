# Every target does its own set-up, in .venv. Only Python 3.11 or later is needed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test test-full hunt lint bench gpu

lab: .venv/.installed
	$(BIN)/explorer lab $(ARGS)

# The browser tests mostly wait, so the others run meanwhile, at a priority that never starves a page.
test: .venv/.installed-dev
	$(BIN)/pytest -m browser -p no:cacheprovider $(ARGS) > .venv/browser.log 2>&1 & browser=$$!; \
	trap "kill $$browser" INT TERM; \
	nice -n 12 $(BIN)/pytest -m "not browser" -n auto --dist loadfile $(ARGS); others=$$?; \
	wait $$browser; status=$$?; cat .venv/browser.log; exit $$((status | others))

test-full: .venv/.installed-bench
	$(MAKE) test ARGS="--full $(ARGS)"

hunt: .venv/.installed-dev
	$(BIN)/python -m tests.hunt $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks.peers --write $(ARGS)

gpu: .venv/.installed-dev
	$(BIN)/python -m explorer.runtime.cuda
	$(MAKE) .venv/.installed-gpu
	$(BIN)/pytest tests/gpu --real-gpu --full $(ARGS)
	$(BIN)/python -m benchmarks.gpu

.venv/.installed-gpu: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev,torch]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "Python 3.11 or later is needed. Name one, as in: make lab PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@ .venv/.installed

.venv/.installed-bench: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev,bench]"
	touch $@ .venv/.installed-dev .venv/.installed
