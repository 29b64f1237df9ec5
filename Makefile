PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIOME := npx --yes @biomejs/biome@2.6.12

# uv installs several times faster; pip is for where only its own configuration reaches an index.
install = $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt $(1) \
	|| $(BIN)/python -m pip install --quiet -c constraints.txt $(1)

.PHONY: demo test lint lint-page format docs ui wheel-check wheel-check-lowest constraints install-ci

demo: .venv/runtime.stamp
	$(BIN)/roadmap demo

ui: .venv/runtime.stamp
	$(BIN)/roadmap ui

test: .venv/dev.stamp
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile -ra

lint: .venv/dev.stamp lint-page
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The report's scripts and styles. This needs Node.js.
lint-page:
	$(BIOME) ci --error-on-warnings

format: .venv/dev.stamp
	$(BIOME) check --write
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# docs/settings.md and docs/api.md are generated from the code.
docs: .venv/dev.stamp
	$(BIN)/python -m roadmap_pipeline_tests.docs.generate

wheel-check: .venv/dev.stamp
	$(BIN)/python -m roadmap_pipeline_tests.wheel_check

wheel-check-lowest: .venv/dev.stamp
	$(BIN)/python -m roadmap_pipeline_tests.wheel_check lowest

install-ci: .venv/dev.stamp
	$(call install,-e ".[sumo]" -e ".[lanelet2]")

# Pins what pyproject.toml has gained. With UPGRADE=--upgrade, it also moves every pin to the newest release.
constraints: .venv/uv.stamp
	$(BIN)/python -m uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command "make constraints" $(UPGRADE) pyproject.toml -o constraints.txt

.venv/uv.stamp:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Python 3.11 to 3.14 is needed: make PYTHON=python3.12")'
	test -d $(BIN) || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	touch $@

.venv/runtime.stamp: pyproject.toml constraints.txt | .venv/uv.stamp
	$(call install,-e .)
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | .venv/uv.stamp
	$(call install,-e ".[dev]")
	touch $@ .venv/runtime.stamp
