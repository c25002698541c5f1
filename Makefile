PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
IN_PARALLEL := -q -n auto --maxprocesses 4 --dist worksteal
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest $(IN_PARALLEL)
MEASURE := .venv-bench/bin/python -m benchmarks

# Tests start many processes, each of which would compile all of demur again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-services test-all test-lowest test-wheel lint docs
.PHONY: bench bench-labels bench-reproductions

demo: $(VENV)/has-demur
	$(BIN)/demur demo

test: $(VENV)/has-dev
	$(PYTEST) -m "not models and not services"

test-services: $(VENV)/has-dev
	$(PYTEST) -m "services and not models" tests/pipeline tests/web
	@command -v "$${CHROMIUM:-chromium}" >/dev/null || echo "The page was not tested in a browser." \
		"Run .ci/install-chromium, or set CHROMIUM to the path of Chromium or Chrome."

test-all: $(VENV)/has-dev $(VENV)/has-models .venv-servers/has-servers
	PATH="$(CURDIR)/.venv-servers/bin:$$PATH" $(BIN)/pytest -q -m ""

# The databases that the tests start, to run a rule's SQL on.
.venv-servers/has-servers:
	micromamba create -q -y -p $(CURDIR)/.venv-servers --override-channels -c conda-forge \
		postgresql mysql-server
	touch $@

# Of each dependency, the lowest version that pyproject.toml allows and that has a wheel.
test-lowest: $(VENV)/has-dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip compile -q --python .venv-lowest --resolution lowest-direct --extra dask --no-deps \
		--only-binary :all: pyproject.toml -o .venv-lowest/lowest.txt
	$(BIN)/uv pip install -q --python .venv-lowest -r .venv-lowest/lowest.txt -e ".[dev]" \
		--only-binary grimp
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest $(IN_PARALLEL)

test-wheel: $(VENV)/has-dev
	rm -rf dist
	$(BIN)/pip wheel -q --no-deps -w dist .
	PYTHON=$(PYTHON) .ci/check-install dist/*.whl

docs: $(VENV)/has-dev
	$(BIN)/mkdocs build --strict

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each writes its page of the manual. TABLES or EXPERIMENTS names some, in place of all.
bench: .venv-bench/has-peers
	$(MEASURE) docs/speed.md $(TABLES)

bench-labels: .venv-bench/has-peers
	$(MEASURE) docs/labels.md $(TABLES) --data $(DATA)

bench-reproductions: .venv-bench/has-peers $(VENV)/has-dev
	$(MEASURE) docs/reproductions.md --data $(DATA)
	$(BIN)/python -m reproductions --data $(DATA) $(EXPERIMENTS)
	cp build/reproductions/*.png docs/images

.venv-bench/has-peers: pyproject.toml $(wildcard benchmarks/requirements*.txt)
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -r benchmarks/requirements.txt -e .
	.venv-bench/bin/pip install -q --no-deps -r benchmarks/requirements-no-deps.txt
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-demur: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
