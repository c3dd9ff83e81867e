# Builds the wheels for Linux, macOS and Windows, and tests each on its own kind of machine. It publishes nothing.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist

  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04, manylinux: "2014" }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm, manylinux: "2014" }
          - { name: macos-aarch64, runner: macos-15, manylinux: "off" }
          - { name: windows-x86_64, runner: windows-2025, manylinux: "off" }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --strip --out dist
          manylinux: ${{ matrix.manylinux }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.name }}
          path: dist
      - name: Install the wheel and run the demo
        run: |
          python -m pip install --only-binary :all: dist/*.whl pytest hypothesis
          python examples/demo.py
      - name: Test the backend
        run: ndfuse conformance --device cpu
      - name: Test the package
        run: python -m pytest -q tests/python/test_{compiled_loops,elementwise,examples,indexing,reductions,ufuncs}.py
