# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo judge test check bench programs

demo: .venv/examples
	$(BIN)/python examples/demo.py

judge: .venv/examples
	$(BIN)/python examples/judge_photograph.py $(ARGS)

test: .venv/dev programs
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev programs
	$(BIN)/python -m benchmarks $(ARGS)

.venv/examples: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) pip --upgrade
	$(INSTALL) --editable '.[web]' --group examples
	touch $@

.venv/dev: .venv/examples
	$(INSTALL) --editable '.[ax,plot,web]' --group dev
	touch $@

# The tests start PostgreSQL, MariaDB and Chromium themselves. Without apt, install them by hand.
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qq
MISSING = $(if $(shell command -v chromium || command -v chromium-browser),,chromium) \
	$(if $(shell command -v mariadbd)$(wildcard /usr/sbin/mariadbd),,mariadb-server-core mariadb-client-core) \
	$(if $(shell convert -version 2>&1 | grep '^Version: ImageMagick'),,imagemagick) \
	$(if $(shell command -v initdb)$(wildcard /usr/lib/postgresql/*/bin/initdb),,postgresql)

programs:
	$(if $(strip $(MISSING)),$(APT) update && $(APT) install --yes $(MISSING))
