# Each target sets up what it needs, in .venv-3.11 or .venv-3.13. Python 3.11 gets Blender 4.5, and 3.13 gets 5.3.
find_python = $(shell for python in python$(1) $$(pyenv root 2>/dev/null)/versions/$(1).*/bin/python; do \
	$$python -c '' 2>/dev/null && echo $$python && break; done)
PYTHON ?= $(if $(call find_python,3.13),3.13,3.11)
VENV := .venv-$(PYTHON)
RUN := $(VENV)/bin/python
APT := $(if $(filter 0,$(shell id -u)),,sudo) sh -c 'apt-get update && apt-get install -y --no-install-recommends "$$@"' -
BLENDER_LIBRARIES := libx11-6 libxi6 libxxf86vm1 libxfixes3 libxrender1 libxkbcommon0 libsm6 libgl1 libegl1
new_venv = $(or $(call find_python,$(PYTHON)),$(error Python $(PYTHON) was not found; install 3.11 or 3.13)) -m venv --clear $(1) \
	&& $(1)/bin/python -m pip install --quiet --upgrade pip && $(1)/bin/python -m pip install --quiet

.PHONY: setup demo test suite lint test-web test-window window-tools test-package dist benchmark

setup: lint $(VENV)/ready

demo: $(VENV)/ready
	$(RUN) -m tools.demo build/demo

test: lint suite

suite: $(VENV)/ready
	$(RUN) tests/run.py

# mypy needs the checkout under the package's name, and newer NumPy stubs than Blender 4.5 allows.
lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	cd .venv-lint && bin/mypy --config-file ../pyproject.toml -m lumel -p lumel.bake_core -p lumel.operators -p lumel.ui

test-web: $(VENV)/ready tests/web/node_modules
	command -v chromium || $(APT) chromium
	$(RUN) tests/run.py tests/web -m web

# BLENDER is a program of version 4.2 or later, with the same Python as the tests.
BLENDER ?= $(CURDIR)/tools/debian-blender
test-window: $(VENV)/ready window-tools
	BLENDER="$(BLENDER)" $(RUN) tests/run.py tests/window -m window

window-tools:
	command -v xvfb-run && command -v xauth && command -v debootstrap || $(APT) xvfb xauth debootstrap
	"$(BLENDER)" --version

test-package: $(VENV)/ready
	$(RUN) tests/run.py tests/test_package.py -m package

dist: $(VENV)/ready
	$(RUN) tools/dist.py dist

benchmark: $(VENV)/ready
	$(RUN) -m benchmarks.compare
	$(RUN) -m benchmarks.scaling

.venv-lint/ready: pyproject.toml
	$(call new_venv,.venv-lint) --group lint
	ln -s "$(CURDIR)" .venv-lint/lumel
	touch $@

$(VENV)/ready: pyproject.toml
	$(call new_venv,$(VENV)) --group test --group benchmark .
	$(RUN) -m pip uninstall --quiet --yes lumel
	$(RUN) -c 'import bpy' || $(APT) $(BLENDER_LIBRARIES)
	touch $@

tests/web/node_modules: tests/web/package.json
	command -v npm || $(APT) npm
	npm install --prefix tests/web --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@
