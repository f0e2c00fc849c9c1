# `make help` lists the targets, and the variables that each one takes.
RECIPE ?= $(if $(LOGS),retrain,quick)
CONFIG ?= configs/$(RECIPE).yaml
RUN ?= runs/$(basename $(notdir $(CONFIG)))
MODEL ?= shipped
PYTHON ?= python3
VENV ?= .venv
VICTOR_PYTHON ?= python3.12
VICTOR_VENV ?= .venv-victor

BIN := $(VENV)/bin
EDGE := $(BIN)/victor-edge
INSTALLED := $(VENV)/.installed
STAGES := dataset shrink sft dpo linear quantize adapt evaluate package
FIELD_DATA := ../shared/field/test.jsonl.xz

# Of llama.cpp, we need only the core library.
export CMAKE_ARGS ?= -DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF
# Without these, glibc hands each step's tensors back to the kernel and faults them in again.
export MALLOC_TRIM_THRESHOLD_ ?= 8000000000
export MALLOC_MMAP_THRESHOLD_ ?= 2000000000

define HELP
Train
  make all         Every stage, from logs to an evaluated, packaged GGUF
  make STAGE       One stage, and those before it that are out of date:
                   collect distill $(STAGES)
    RECIPE=name    A recipe in configs/: quick, or retrain with LOGS. CONFIG=path names any other
    SET="k=v ..."  Overrides the recipe: SET="sft.epochs=2 seed=1"
    RUN=folder     For the results. By default runs/ and the recipe's name
    LOGS=path      Your agent's logs, or example lines, to learn from
    TEACHER=name   Who labels them: anthropic:MODEL, openai:MODEL, ollama:MODEL or local:PATH.gguf
    DRY_RUN=1      Says what the teacher would cost, and sends and trains nothing
    EXTRA_DATA=    Further examples to train on
    HOLDOUT=path   Your own examples to judge by
    AGAINST=model  For all, evaluate and package: a GGUF, or shipped, to compare with
    LAUNCH="..."   For sft: arguments of accelerate launch
  make retriever   The model that selects tools

Release
  make gate        Checks a model against eval/thresholds.yaml     MODEL CONFIG SET HOLDOUT AGAINST
  make release     The same, then writes dist/package              MODEL CONFIG SET HOLDOUT AGAINST
  make publish     Gates a model, and uploads it to the Hub        REPO PUBLIC DRY_RUN CONFIG, and RUN or MODEL
  make ship        Gates a run's model, and makes it the shipped   RECIPE or RUN

Develop
  make install     Creates .venv, as any target does               PYTHON VENV CMAKE_ARGS
  make lint        Ruff, mypy and the import rules
  make test        The tests
  make test-hosts  Those on a real Victor and Ollama               VICTOR_PYTHON VICTOR_VENV
  make soak        Those that run for minutes
  make bench       The benchmarks                                  BENCH="arguments of eval/bench.py"
  make notebooks   Runs the notebooks, and saves their outputs
  make lock        Writes the versions in .venv to requirements.lock
endef

# Ignoring a variable could send, overwrite or publish what its user did not mean to, so each target lists its own.
TRAINING := RECIPE CONFIG SET RUN LOGS TEACHER DRY_RUN EXTRA_DATA HOLDOUT
$(foreach stage,$(STAGES),$(eval takes.$(stage) := $(TRAINING)))
$(foreach stage,all evaluate package,$(eval takes.$(stage) := $(TRAINING) AGAINST))
takes.sft += LAUNCH
takes.collect := RECIPE CONFIG SET RUN LOGS DRY_RUN
takes.distill := $(takes.collect) TEACHER
takes.gate := MODEL CONFIG SET HOLDOUT AGAINST
takes.release := $(takes.gate)
takes.publish = REPO PUBLIC DRY_RUN CONFIG $(if $(call given,RUN),RUN,MODEL)
takes.ship = $(if $(call given,RUN),RUN,RECIPE)
takes.test-hosts := VICTOR_PYTHON VICTOR_VENV
takes.bench := BENCH

given = $(filter command environment,$(origin $1))
GOALS := $(or $(MAKECMDGOALS),all)
TYPED := $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))
TAKEN := $(sort $(foreach goal,$(GOALS),$(takes.$(goal))) PYTHON VENV CMAKE_ARGS)
$(foreach name,$(filter-out $(TAKEN),$(TYPED)),$(error make $(GOALS) does not use $(name); see make help))
$(if $(word 2,$(filter RECIPE CONFIG,$(TYPED))),$(error give RECIPE or CONFIG, not both))
$(if $(filter publish,$(GOALS)),$(if $(REPO),,$(error make publish needs REPO=owner/name)))

# $(call switch,NAME,--flag) is the flag if NAME is 1. Any other word than 0 or 1 might mean either.
switch = $(if $(filter-out 0 1,$($1)),$(error $1 must be 1 or 0),$(if $(filter 1,$($1)),$2))
DRY := $(call switch,DRY_RUN,--dry-run)
$(foreach goal,$(if $(DRY),$(GOALS)),$(if $(filter DRY_RUN,$(takes.$(goal))),,$(error make $(goal) has no dry run)))

quote = '$(subst ','\'',$1)'
option = $(if $2,$1 $(call quote,$2))
each = $(foreach word,$2,$(call option,$1,$(word)))
# A variable holds one path, which may have spaces, or several paths and patterns that are separated by them.
is_spaced_path = $(and $(word 2,$1),$(wildcard $(subst $() ,\ ,$1)))
matches = $(foreach word,$1,$(or $(wildcard $(word)),$(word)))
paths = $(if $(call is_spaced_path,$2),$(call option,$1,$2),$(call each,$1,$(call matches,$2)))
JUDGING = $(call each,--set,$(SET)) $(call paths,--holdout,$(HOLDOUT))
OPTIONS = $(strip $(call option,--config,$(CONFIG)) $(call option,--out,$(RUN)) $(JUDGING) $(DRY) \
	$(call paths,--logs,$(LOGS)) $(call option,--teacher,$(TEACHER)) $(call paths,--extra-data,$(EXTRA_DATA)))
GATE := $(if $(call given,CONFIG),$(CONFIG),eval/thresholds.yaml)
GATED = $(strip $(call option,--model,$(MODEL)) $(call option,--against,$(AGAINST)) $(JUDGING))

.PHONY: all help collect distill $(STAGES) retriever gate release publish ship
.PHONY: install lint test test-hosts soak bench notebooks lock

all evaluate package: $(INSTALLED)
	$(EDGE) $@ $(OPTIONS) $(call option,--against,$(AGAINST))

help:
	@: $(info $(HELP))

collect distill: $(INSTALLED)
	$(EDGE) all --stop-after $@ $(OPTIONS)

dataset shrink dpo linear quantize adapt: $(INSTALLED)
	$(EDGE) $@ $(OPTIONS)

# Only this stage runs on several processes, so those before it go first.
sft: $(if $(LAUNCH),shrink) $(INSTALLED)
	$(if $(LAUNCH),$(BIN)/accelerate launch $(LAUNCH) -m victor_edge,$(EDGE)) sft $(OPTIONS)

retriever: $(INSTALLED)
	$(EDGE) retriever configs/retriever.yaml

# The real test data is not ours to distribute, so it joins the stock gate only where it is at hand.
gate: $(INSTALLED)
ifeq ($(call given,CONFIG)$(HOLDOUT)$(SET),)
	$(if $(wildcard $(FIELD_DATA)),$(EDGE) evaluate --config eval/field-thresholds.yaml --out runs/gate-field $(GATED),\
	@echo "No $(FIELD_DATA): the gate leaves out the real test data.")
endif
	$(EDGE) evaluate $(call option,--config,$(GATE)) --out runs/gate $(GATED)

release: $(INSTALLED)
	$(EDGE) package $(call option,--config,$(GATE)) --out dist $(GATED)

publish: $(if $(call given,RUN),$(INSTALLED),release)
	$(EDGE) publish $(call quote,$(if $(call given,RUN),$(RUN),dist)/package) $(call quote,$(REPO)) $(DRY) \
		$(call switch,PUBLIC,--public) $(call option,--config,$(if $(call given,CONFIG),$(CONFIG)))

ship: MODEL = $(RUN)/package/victor-edge.gguf
ship: gate
	cp $(call quote,$(MODEL)) $(call quote,$(RUN)/package/README.md) pipeline/victor_edge/model/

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

# Needs Linux with user namespaces for Victor, and `ollama` on the PATH.
test-hosts: $(INSTALLED) $(VICTOR_VENV)/bin/victor
	$(VICTOR_VENV)/bin/pytest -m host tests/hosts/test_victor.py
	$(BIN)/pytest -m host --ignore tests/hosts/test_victor.py

$(VICTOR_VENV)/bin/victor:
	$(VICTOR_PYTHON) -m venv $(VICTOR_VENV)
	$(VICTOR_VENV)/bin/pip install --quiet victor-ai==0.17.0 pytest hypothesis --editable .

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[bench]"
	$(BIN)/python eval/bench.py $(BENCH)

soak: $(INSTALLED)
	$(BIN)/pytest -m soak

notebooks: $(INSTALLED)
	PATH="$(abspath $(BIN)):$$PATH" jupyter-execute --inplace --timeout 600 notebooks/*.ipynb
