SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 13))
PYTHON ?= $(shell for name in python3 python3.12 python3.11; do $$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
DOCUMENT ?= examples/lighthouse.txt

.PHONY: chat serve screenshot test lint install

chat: install
	@$(BIN)/pgchat chat --document "$(DOCUMENT)"

serve: install
	@$(BIN)/pgchat serve --document "$(DOCUMENT)"

screenshot: install
	$(BIN)/python benchmarks/screenshot.py

test: install
	$(BIN)/pytest

# mypy takes a package's name from its folder, so it is shown the root through a link.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typecheck && ln -sfn .. .typecheck/pgchat
	cd .typecheck && $(abspath $(BIN))/mypy --config-file ../pyproject.toml -p pgchat

install: $(VENV)/.installed

$(VENV)/.installed: setup.cfg constraints.txt
	$(or $(PYTHON),$(error pgchat needs Python 3.11 or 3.12; name one with PYTHON=path)) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
