SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do $$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
DOCUMENT ?= examples

.PHONY: chat serve screenshot test lint install

chat: $(VENV)/.installed-chat
	@$(BIN)/pgchat chat --document "$(DOCUMENT)"

serve: $(VENV)/.installed-demo
	@$(BIN)/pgchat serve --document "$(DOCUMENT)"

screenshot: install
	$(BIN)/python benchmarks/screenshot.py

# Each file stays on one worker, so that its fixtures are built once.
test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# mypy and import-linter take a package's name from its folder, so they see the root through a link.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typecheck && ln -sfn .. .typecheck/pgchat
	cd .typecheck && $(abspath $(BIN))/lint-imports ../pyproject.toml --no-cache --no-logo
	cd .typecheck && $(abspath $(BIN))/mypy --config-file ../pyproject.toml -p pgchat

install: $(VENV)/.installed-dev

$(BIN)/python:
	$(or $(PYTHON),$(error pgchat needs Python 3.11 to 3.13; name one with PYTHON=path)) -m venv $(VENV)

# Each target installs only the extra that it needs, since `dev` may have to compile KenLM.
$(VENV)/.installed-%: setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/pip install --constraint constraints.txt --editable ".$(if $(filter chat,$*),,[$*])"
	touch $@
