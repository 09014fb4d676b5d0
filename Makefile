PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DOCUMENT ?= examples/lighthouse.txt

.PHONY: chat test lint install

chat: install
	@$(BIN)/pgchat chat --document "$(DOCUMENT)"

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
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
