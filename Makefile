# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: demo judge setup test test-all check bench programs

demo: .venv/examples
	$(BIN)/python examples/demo.py

judge: .venv/examples
	$(BIN)/python examples/judge_photograph.py $(ARGS)

setup: .venv/dev programs .venv/bin/geckodriver .venv/node_modules/axe-core

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m 'not slow' $(ARGS)

test-all: setup .venv/bin/python3.14
	$(MAKE) test ARGS="-m '' $(ARGS)"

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

# The tests start databases, browsers, a sound server and a proxy themselves. Without apt, install them by hand.
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qq
MISSING = $(if $(shell command -v chromium || command -v chromium-browser),,chromium) \
	$(if $(shell command -v chromedriver),,chromium-driver) \
	$(if $(shell command -v firefox-esr || command -v firefox),,firefox-esr) \
	$(if $(shell command -v WebKitWebDriver),,webkit2gtk-driver gstreamer1.0-plugins-good) \
	$(if $(shell command -v Xvfb),,xvfb) \
	$(if $(shell command -v pulseaudio && command -v parec),,pulseaudio pulseaudio-utils) \
	$(if $(shell command -v nginx)$(wildcard /usr/sbin/nginx),,nginx-light) \
	$(if $(shell command -v mariadbd)$(wildcard /usr/sbin/mariadbd),,mariadb-server-core mariadb-client-core) \
	$(if $(shell convert -version 2>&1 | grep '^Version: ImageMagick'),,imagemagick) \
	$(if $(shell fc-list :lang=ja),,fonts-droid-fallback) \
	$(if $(shell fc-list :lang=th),,fonts-tlwg-loma-otf) \
	$(if $(shell command -v initdb)$(wildcard /usr/lib/postgresql/*/bin/initdb),,postgresql)

programs:
	$(if $(strip $(MISSING)),$(APT) update && $(APT) install --yes $(MISSING))

# Debian has neither Firefox's driver nor the accessibility checker.
.venv/bin/geckodriver: | .venv/examples
	command -v geckodriver || micromamba create --quiet --yes --prefix $(CURDIR)/.venv/gecko --channel conda-forge geckodriver=0.37.1
	ln -sf $$(command -v geckodriver || echo ../gecko/bin/geckodriver) $@

.venv/node_modules/axe-core: | .venv/examples
	npm install --silent --no-save --prefix .venv axe-core@4.14.1

# The oldest Python that we support, and the newest that TensorFlow does. The tests install the project on each.
# micromamba's cache takes one writer at a time.
.venv/bin/python3.14: | .venv/bin/python3.11
.venv/bin/python3.11 .venv/bin/python3.14: .venv/bin/python%: | .venv/bin/geckodriver
	python$* --version || micromamba create --quiet --yes --prefix $(CURDIR)/.venv/python$* --channel conda-forge python=$*
	test -e $@ || ln -sf $$(python$* -c 'import sys; print(sys.executable)' || echo ../python$*/bin/python$*) $@
