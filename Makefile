PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# torch's own index has the CPU build, which is a tenth the size. `make demo GPU=1` takes the usual one, with CUDA.
TORCH_INDEX := $(if $(GPU),,--extra-index-url https://download.pytorch.org/whl/cpu)

.PHONY: demo test test-slow sanitize lint

demo: $(VENV)/.installed
	$(BIN)/nearfold demo

# Two processes of one thread each. Tests start many more, which load faster from bytecode.
test test-slow: $(VENV)/.installed-dev
	$(BIN)/python kernel_build.py
	$(BIN)/python -m compileall -q retrieval indexer server benchmarks migrations
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal \
		-m '$(if $(filter test,$@),not )slow' $(PYTEST_FLAGS)

# Python's own allocator would hide a small buffer's end from the sanitizer.
sanitize: $(VENV)/.installed-dev
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" ASAN_OPTIONS=detect_leaks=0 \
		PYTHONMALLOC=malloc $(BIN)/pytest --sanitize --capture=sys -m 'not slow' tests/engine

lint: $(VENV)/.installed-dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 retrieval indexer server migrations
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin retrieval indexer server migrations
	$(BIN)/lint-imports
	npm run --silent lint

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Alone, so that pip asks that index for nothing else.
$(VENV)/.torch: constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --retries 1 --constraint constraints.txt $(TORCH_INDEX) torch
	touch $@

$(VENV)/.installed: pyproject.toml constraints.txt $(wildcard retrieval/kernel/*.[ch]) | $(VENV)/.torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/.torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/.installed
