# Each stage is a target: make sft RECIPE=release. See docs/pipeline.md for the variables.
RECIPE ?= $(if $(LOGS),retrain,quick)
CONFIG ?= configs/$(RECIPE).yaml
RUN ?= runs/$(basename $(notdir $(CONFIG)))
MODEL ?= shipped
PYTHON ?= python3
VENV ?= .venv
VICTOR_PYTHON ?= python3.12
VICTOR_VENV ?= .venv-victor

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
STAGES := dataset shrink sft dpo linear quantize evaluate package
# A variable holds one path, which may have spaces, or several that are separated by them.
paths = $(if $2,$(if $(shell test -e "$2" && echo one),$1 "$2",$(foreach path,$2,$1 $(path))))
OPTIONS = --config "$(CONFIG)" --out "$(RUN)" $(call paths,--extra-data,$(EXTRA_DATA)) $(call paths,--logs,$(LOGS)) \
	$(addprefix --teacher ,$(TEACHER))

# Without these, glibc hands each step's tensors back to the kernel and faults them in again.
export MALLOC_TRIM_THRESHOLD_ ?= 8000000000
export MALLOC_MMAP_THRESHOLD_ ?= 2000000000

.PHONY: all $(STAGES) collect distill retriever ship release publish install lock test lint gate test-hosts soak bench

all $(filter-out sft,$(STAGES)): $(INSTALLED)
	$(BIN)/victor-edge $@ $(OPTIONS)

sft: shrink
	$(if $(LAUNCH),$(BIN)/accelerate launch $(LAUNCH) -m victor_edge,$(BIN)/victor-edge) sft $(OPTIONS)

collect: $(INSTALLED)
	$(BIN)/victor-edge collect $(call paths,,$(LOGS)) --out "$(RUN)/moments.jsonl"

distill: collect
	$(BIN)/victor-edge distill "$(RUN)/moments.jsonl" --out "$(RUN)/labelled.jsonl" --config "$(CONFIG)" \
		$(addprefix --teacher ,$(TEACHER))

retriever: $(INSTALLED)
	$(BIN)/victor-edge retriever configs/retriever.yaml

# Makes the run's model the one that this checkout ships.
ship:
	cp "$(RUN)/package/victor-edge.gguf" "$(RUN)/package/README.md" pipeline/victor_edge/model/

release: $(INSTALLED)
	$(BIN)/victor-edge package --config eval/thresholds.yaml --model "$(MODEL)" --out dist

publish: release
	$(BIN)/victor-edge publish dist/package "$(REPO)" $(if $(filter 1,$(PUBLIC)),--public) $(if $(DRY_RUN),--dry-run)

install: $(INSTALLED)

# torch goes first, so that a CPU build at hand is taken before another package asks for the CUDA one.
$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements.lock torch
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@

lock:
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip | sed 's/+cpu$$//' > requirements.lock

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gate: $(INSTALLED)
	$(BIN)/victor-edge evaluate --config eval/thresholds.yaml --model "$(MODEL)" --out runs/gate

# Needs Linux with user namespaces for Victor, and `ollama` on the PATH.
test-hosts: $(INSTALLED) $(VICTOR_VENV)/bin/victor
	$(VICTOR_VENV)/bin/pytest -m host tests/hosts/test_victor.py
	$(BIN)/pytest -m host --ignore tests/hosts/test_victor.py

$(VICTOR_VENV)/bin/victor:
	$(VICTOR_PYTHON) -m venv $(VICTOR_VENV)
	$(VICTOR_VENV)/bin/pip install --quiet victor-ai==0.17.0 pytest hypothesis --editable .

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[bench]"
	$(BIN)/python eval/bench.py --out runs/bench $(BENCH)

soak: $(INSTALLED)
	$(BIN)/pytest -m soak
