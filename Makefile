# Each target sets up what it needs in .venv and target. It takes Rust, Python 3.11 or later, and a package index.
PYTHON ?= python3
BIN := .venv/bin
PROFILE ?= release
CARGO_TEST := cargo test --locked --workspace --exclude ndfuse-python
PYTEST := $(BIN)/pytest -q
# Cargo counts the processors itself.
unexport MAKEFLAGS MFLAGS

.PHONY: demo test lint lint-rust lint-python test-rust test-c test-python test-mpi test-numpy test-libraries \
	test-python-cpu test-python-queued test-python-reference test-python-cuda interpreted-cuda test-api soak suites bench gpu-kit install wheel \
	lint-systems test-arm test-windows dist crates system-packages

demo: wheel
	$(BIN)/python examples/demo.py

# The C library and the command, under PREFIX.
install:
	ffi/c/install.sh

# Everything is tested on one build, which has assertions. Most tests keep one core busy, so two kinds run at a time.
test:
	$(MAKE) --jobs=3 system-packages lint
	$(MAKE) wheel PROFILE=dev
	$(MAKE) interpreted-cuda
	$(MAKE) --jobs=2 --output-sync=target --keep-going --old-file=interpreted-cuda \
		test-python-cpu test-rust test-numpy test-c test-python test-libraries test-api
	$(MAKE) test-mpi

lint: lint-rust lint-python

lint-rust: .venv/base
	cargo fmt --all --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --workspace --all-targets -- -D warnings

lint-python: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=ffi/python $(BIN)/lint-imports --no-cache

# It needs Rust's standard library for each of these, as from `rustup target add`.
SYSTEMS := aarch64-unknown-linux-gnu aarch64-apple-darwin x86_64-pc-windows-msvc
lint-systems: .venv/base
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --workspace $(SYSTEMS:%=--target %) -- -D warnings

test-rust: .venv/tools system-packages
	NDFUSE_NVIDIA_WHEELS=$$($(BIN)/python -c "import site; print(site.getsitepackages()[0])") \
		$(CARGO_TEST) --no-fail-fast

test-c: system-packages
	tests/c/run.sh dev

# These choose their own devices and settings, so they run once.
ONCE := addresses bench buffers check compare compiled_loops config crossings docs examples faults growth \
	gpu gpu_costs gpu_functions gpu_kit \
	emitted_loops large_products index_fusion interrupts kernels layout wavefront \
	libraries loops native_table notebook peak_memory plugins pool processes profile profile_other_code profile_page \
	random_exact random_fit random_programs runner shared sharing_fake_cuda sharing_gpu sharing_opencl sum_order threads trace unused
ON_RANKS := tests/python/test_dist.py tests/python/test_mpi.py tests/python/test_mpi_network.py
REPEATED := $(ONCE:%=--ignore tests/python/test_%.py) $(ON_RANKS:%=--ignore %)
test-python: test-python-cpu test-python-queued test-python-reference test-python-cuda
test-python-cpu: .venv/tools system-packages interpreted-cuda
	NDFUSE_DEVICE=cpu $(PYTEST) $(ON_RANKS:%=--ignore %)
test-python-queued: .venv/tools system-packages
	NDFUSE_DEVICE=cpu NDFUSE_EAGER_BELOW=0 $(PYTEST) $(REPEATED)
test-python-reference: .venv/tools system-packages
	NDFUSE_DEVICE=ndarray $(PYTEST) $(REPEATED)
test-python-cuda: .venv/tools system-packages interpreted-cuda
	LD_LIBRARY_PATH=$(CUDA) $(PYTEST) -k cuda0 $(ON_CUDA:%=tests/python/test_%.py)

# With this folder in LD_LIBRARY_PATH, `cuda0` is the PTX interpreter.
CUDA := $(abspath target/cuda)
ON_CUDA := addresses gpu gpu_costs gpu_functions kernels random_programs
interpreted-cuda:
	$(CARGO_TEST) --no-run --quiet
	mkdir -p $(CUDA)
	cp target/debug/deps/libndfuse_ptx.so $(CUDA)
	cc -shared -fPIC -DDEVICES=1 -DMEBIBYTES=4096 -o $(CUDA)/libcuda.so.1 tests/gpu/fakes/cuda.c $(CUDA)/libndfuse_ptx.so

# Ranks that wait give up their processor, so these crawl beside other work.
test-mpi: .venv/tools system-packages
	$(PYTEST) $(ON_RANKS)

test-numpy: .venv/tools
	$(BIN)/python tests/numpy_suite/run.py

test-libraries: .venv/tools
	$(BIN)/python tests/library_suites/run.py --quick

# What release 0.1 promised, in Python and on the command line. `test-rust` and `test-c` check the rest of tests/api.
test-api: .venv/tools
	$(PYTEST) tests/api

# The build for AArch64 Linux, under qemu-user. The script says what it needs.
test-arm: .venv/base
	$(MAKE) wheel PROFILE=dev
	PATH=$(abspath $(BIN)):$$PATH tests/emulated/arm.sh

# The Python module for Windows, under Wine. The script says what it needs, and what WINDOWS_PYTHON holds.
test-windows: .venv/base
	PATH=$(abspath $(BIN)):$$PATH tests/emulated/windows.sh $(WINDOWS_PYTHON)

# The long hunt, of which `test` runs slices. It takes about two hours on two cores. After `make wheel PROFILE=dev`,
# `make soak-NAME` runs one part: `soak-rust`, or a script in tests/soak.
HUNTS := programs rust gpu loops planted_loops faults valgrind threads
# These need the processors to themselves: they wait for races, compare times, or have ranks that yield.
LONE_HUNTS := planted growth ranks
soak: .venv/tools system-packages
	$(MAKE) wheel PROFILE=dev
	$(MAKE) interpreted-cuda
	$(MAKE) --jobs=2 --output-sync=target --keep-going $(HUNTS:%=soak-%)
	$(MAKE) --keep-going $(LONE_HUNTS:%=soak-%)

soak-rust:
	NDFUSE_TEST_ALL=1 $(MAKE) test-rust

soak-%: .venv/tools
	PATH=$(abspath $(BIN)):$$PATH tests/soak/$*.*

# The tests of six libraries, of which `test` runs a small slice. They have an environment of their own.
SUITES := target/suites
suites: $(SUITES)/tools
	$(MAKE) wheel PROFILE=dev
	$(SUITES)/bin/pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
	$(SUITES)/bin/python tests/library_suites/run.py

$(SUITES)/tools: tests/library_suites/requirements.txt
	$(PYTHON) -m venv $(SUITES)
	$(SUITES)/bin/pip install --quiet --requirement $<
	touch $@

bench: wheel
	$(BIN)/python -m ndfuse.bench

# A folder to copy to a machine that has a GPU and no network. There, `python run.py` tests and times ndfuse.
KIT := target/gpu-kit
gpu-kit: wheel
	rm -rf $(KIT)
	$(BIN)/pip install --quiet --no-compile --target $(KIT)/packages pytest
	$(BIN)/pip install --quiet --no-compile --target $(KIT)/packages --upgrade --no-deps target/wheels/*.whl
	strip $(KIT)/packages/ndfuse/*.so
	mkdir $(KIT)/python
	cp tests/python/*.py $(KIT)/python
	cp tests/gpu_kit.py $(KIT)/run.py
	size=$$(du -s --block-size=1MB $(KIT) | cut -f1); echo "$(KIT) has $$size MB, of under 40"; [ $$size -lt 40 ]

# The sdist, and wheels for x86-64 and AArch64 Linux, in dist.
dist: .venv/base
	$(BIN)/pip install --quiet "ziglang>=0.17,<0.18"
	PATH=$(abspath $(BIN)):$$PATH PROFILE=$(PROFILE) packaging/wheels.sh

crates:
	packaging/crates.sh

# The Python tests run on whichever wheel this has installed.
wheel: .venv/base
	rm -rf target/wheels
	$(BIN)/maturin build --profile $(PROFILE) --locked --interpreter $(BIN)/python --out target/wheels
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
