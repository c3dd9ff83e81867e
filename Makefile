# Each target sets up what it needs in .venv and target. It takes Rust, Python 3.11 or later, and a package index.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q

.PHONY: demo test lint test-rust test-python bench install system-packages

demo: install
	$(BIN)/python examples/demo.py

test: lint test-rust test-python

lint: .venv/tools
	cargo fmt --all --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-rust: .venv/tools system-packages
	NDFUSE_NVIDIA_WHEELS=$$($(BIN)/python -c "import site; print(site.getsitepackages()[0])") \
		cargo test --locked --workspace --exclude ndfuse-python

# These choose their own devices and settings, so they run once.
REPEATED := --ignore tests/python/test_random_programs.py --ignore tests/python/test_bench.py
test-python: install .venv/tools system-packages
	NDFUSE_DEVICE=cpu $(PYTEST)
	NDFUSE_DEVICE=cpu NDFUSE_EAGER_BELOW=0 $(PYTEST) $(REPEATED)
	NDFUSE_DEVICE=ndarray $(PYTEST) $(REPEATED)

bench: install
	$(BIN)/python -m ndfuse.bench

# The tests run on an installed wheel, which is what users get.
install: .venv/base
	rm -rf target/wheels
	$(BIN)/maturin build --release --locked --interpreter $(BIN)/python --out target/wheels
	$(BIN)/pip install --quiet --force-reinstall --no-deps target/wheels/*.whl

system-packages:
	tests/system-packages.sh

.venv/base:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "maturin>=1.9.4,<2" "numpy>=2"
	touch $@

.venv/tools: .venv/base tests/requirements.txt
	$(BIN)/pip install --quiet --requirement tests/requirements.txt
	touch $@
