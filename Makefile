PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEMO_RUN := outputs/demo-$(shell date +%Y-%m-%d-%H-%M-%S)

# Nothing here talks to W&B's servers.
export WANDB_MODE := offline
export WANDB_ERROR_REPORTING := false

.PHONY: demo test lint format setup

demo: setup
	$(BIN)/torchrec-gnn train dataset=demo hydra.run.dir=$(DEMO_RUN)
	$(BIN)/torchrec-gnn recommend $(DEMO_RUN) --user ada_00 -k 5

# OpenMP's idle threads would otherwise spin on the cores that the other worker needs.
test: lint
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

setup: $(INSTALLED)

# torch-sparse takes half an hour to compile, so it is installed only from a wheel that fits.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@$(BIN)/pip install --quiet --no-index --no-deps --find-links ../shared/wheels \
		--only-binary :all: torch-scatter torch-sparse 2>/dev/null \
		&& $(BIN)/python -c "import torch_sparse" 2>/dev/null \
		|| { $(BIN)/pip uninstall --quiet --yes torch-scatter torch-sparse 2>/dev/null; \
		echo "No torch-sparse wheel fits this machine; its tests will be skipped."; }
	touch $@
