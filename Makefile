# Each target sets up what it needs, inside the checkout: Python packages in .venv, other programs in .tools.

PYTHON ?= $(firstword $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done))
VENV := .venv
BIN := $(VENV)/bin
# More options for pytest, such as `make test PYTEST_ARGS="-k reload"`.
PYTEST_ARGS ?=
BENCHMARKS ?= throughput scale air_traffic tls http_publish stomp amqp buffers sessions crowd filters tools traffic teams dead_letters
# One more than there are cores, as many tests wait for a timer or a server.
WORKERS ?= $(shell expr $$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) + 1)
# Quick tests that between them call most of the product's libraries.
LOWEST_TESTS ?= tests/filters tests/resources tests/cli/test_commands.py tests/state/test_stores.py \
	tests/server/test_ways_in.py tests/server/test_token_checking.py tests/http/test_posting.py tests/operator/admission \
	-k 'not within_their_memory and not agree_with_sqlite'
LOWEST := $(VENV)/lowest
UV := $(BIN)/uv
LOCK = $(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate $(LOCK_ARGS)

export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.tools/bin

.DEFAULT_GOAL := help
.PHONY: help install tools bytecode demo test test-brokers test-lowest lock lint format e2e generate bench soak fuzz

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(VENV)/.installed-dev ## Install the project and its development tools into .venv

tools: install ## Fetch the servers that the tests need and this machine lacks, with micromamba
	@scripts/fetch-tools

demo: $(VENV)/.installed-demo ## Watch the gateway guard a simulated sky; needs no cluster
	@$(BIN)/sluicegate demo

test: tools bytecode ## Run every test that needs no cluster
	$(BIN)/pytest --numprocesses=$(WORKERS) --maxprocesses=8 --dist=loadgroup --ignore=tests/e2e -ra $(PYTEST_ARGS)

test-brokers: install bytecode ## Test before ActiveMQ 6, Artemis and Keycloak; needs Maven. QUICK=1 runs a selection
	@scripts/fetch-servers
	$(BIN)/pytest --numprocesses=$(WORKERS) --maxprocesses=4 --dist=loadgroup tests/conformance tests/brokers -ra \
		-m 'maven$(if $(QUICK), and (variants or not conformance))' $(PYTEST_ARGS)

test-lowest: tools $(UV) ## Run a selection of tests on the lowest versions that pyproject.toml allows
	$(UV) venv --quiet --clear --seed --python $(BIN)/python $(LOWEST)
	$(UV) pip compile --quiet --python $(LOWEST) --resolution lowest-direct --extra operator --extra demo \
		pyproject.toml --output-file $(LOWEST)/versions.txt
	$(UV) pip install --quiet --compile-bytecode --python $(LOWEST) --constraint $(LOWEST)/versions.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest --numprocesses=$(WORKERS) --maxprocesses=4 --dist=loadgroup -ra $(LOWEST_TESTS) $(PYTEST_ARGS)

lock: $(UV) ## Lock the image's dependencies; LOCK_ARGS=--upgrade moves them to the newest
	$(LOCK) --extra operator pyproject.toml --output-file requirements/image.txt
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' \
		| $(LOCK) - --output-file requirements/build.txt

lint: install ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install ## Mend what `make lint` finds, where that can be done mechanically
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

e2e: install ## Test chart, image and sidecar on the cluster that KUBECONFIG names
	$(BIN)/pytest tests/e2e -ra $(PYTEST_ARGS)

generate: install ## Rewrite the CRDs, the JSON Schemas and the resource reference from the models
	$(BIN)/python -m sluicegate_operator.schema
	$(BIN)/python schemas/generate.py

bench: tools bytecode ## Measure speed and memory, on a quiet machine; BENCHMARKS="scale tls" picks some
	@missed=0; for name in $(BENCHMARKS); do \
		echo "== $$name"; PYTHONPATH=tests $(BIN)/python -m benchmarks.$$name || missed=1; \
	done; exit $$missed

soak: tools bytecode ## Check the history of a million messages under 200 faults
	PYTHONPATH=tests $(BIN)/python -m history.soak

fuzz: install $(VENV)/.installed-fuzz ## Fuzz each parser for ten minutes
	PYTHONPATH=tests $(BIN)/python -m fuzz --seconds 600

# Hundreds of processes start from this source. Where Python may not write bytecode, each would compile it afresh.
bytecode: install
	@$(BIN)/python -m compileall -q gateway operator

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed. Name it with: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(UV): | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check uv

# The stem is an extra of pyproject.toml, so the demo does not wait for the development tools.
$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
