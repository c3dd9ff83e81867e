# Each target sets up what it needs in .venv and target. It takes Rust, Python 3.11 or later, and a package index.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q
# Cargo counts the processors itself.
unexport MAKEFLAGS

.PHONY: demo test check-rust check-python lint-rust lint-python test-rust test-c test-python bench install wheel \
	system-packages

demo: wheel
	$(BIN)/python examples/demo.py

# The C library and the command, under PREFIX.
install:
	ffi/c/install.sh

# Much of each half runs on one core, so they run side by side.
test: .venv/tools system-packages
	$(MAKE) --jobs=2 --output-sync=target check-rust check-python

check-rust:
	$(MAKE) lint-rust test-rust test-c

check-python:
	$(MAKE) lint-python test-python

PLUGIN := --manifest-path examples/plugins/rust/Cargo.toml
lint-rust: .venv/tools
	cargo fmt --all --check
	cargo fmt $(PLUGIN) --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy $(PLUGIN) --target-dir target -- -D warnings
	cargo clippy --locked --package ndfuse --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --package ndfuse --package ndfuse-plugin

lint-python: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-rust: .venv/tools system-packages
	NDFUSE_NVIDIA_WHEELS=$$($(BIN)/python -c "import site; print(site.getsitepackages()[0])") \
		cargo test --locked --no-fail-fast --workspace --exclude ndfuse-python

test-c: system-packages
	tests/c/run.sh dev

# These choose their own devices and settings, so they run once.
ONCE := bench examples libraries native_table plugins processes random_programs runner trace
REPEATED := $(ONCE:%=--ignore tests/python/test_%.py)
test-python: wheel .venv/tools system-packages
	NDFUSE_DEVICE=cpu $(PYTEST)
	NDFUSE_DEVICE=cpu NDFUSE_EAGER_BELOW=0 $(PYTEST) $(REPEATED)
	NDFUSE_DEVICE=ndarray $(PYTEST) $(REPEATED)
	$(BIN)/python tests/numpy_suite/run.py

bench: wheel
	$(BIN)/python -m ndfuse.bench

# The tests run on an installed wheel, which is what users get.
wheel: .venv/base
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
