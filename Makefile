VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEMO_RUN := outputs/demo-$(shell date +%Y-%m-%d-%H-%M-%S)
# pip, since uv would pass over the package index that this machine's pip is set to use.
PIP := $(BIN)/python -m pip --quiet --quiet --disable-pip-version-check

# Nothing here talks to W&B's servers.
export WANDB_MODE := offline
export WANDB_ERROR_REPORTING := false
# Modules are compiled when first imported, which takes a fraction of compiling all at install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint format setup

demo: setup
	$(BIN)/torchrec-gnn train dataset=demo hydra.run.dir=$(DEMO_RUN)
	$(BIN)/torchrec-gnn recommend $(DEMO_RUN) --user ada_00 -k 5

# The tests' tensors are too small to gain from threads, which would take the other workers' cores.
test: lint
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(CASES)

test-all: CASES := -m ''
test-all: test

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

setup: $(INSTALLED)

# uv downloads a Python that the machine lacks.
$(VENV)/pyvenv.cfg: .python-version
	@$(PYTHON) -m venv --clear $(VENV) 2>/dev/null \
		|| { command -v uv >/dev/null && uv venv --quiet --clear --seed --python $(VERSION) $(VENV); } \
		|| { rm -f $@; echo "This needs $(PYTHON) with its venv module. Install that, or uv (pipx install uv), which fetches it." >&2; exit 1; }

# torch-sparse takes half an hour to compile, so it is installed only from a wheel that fits.
$(INSTALLED): $(VENV)/pyvenv.cfg pyproject.toml constraints.txt
	@echo "Installing into $(VENV), which takes a few minutes the first time."
	@$(PIP) install --no-compile --constraint constraints.txt --editable ".[dev]"
	@$(PIP) install --no-index --no-deps --find-links ../shared/wheels \
		--only-binary :all: torch-scatter torch-sparse 2>/dev/null \
		&& $(BIN)/python -c "import torch_sparse" 2>/dev/null \
		|| $(PIP) uninstall --yes torch-scatter torch-sparse
	@touch $@
