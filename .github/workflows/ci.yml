name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      release:
        description: Also run `make release`, and keep its files as the artifact `package`.
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # A cached build must run on the next runner's CPU too. This builds for AVX2, not for the CPU at hand.
      CMAKE_ARGS: -DGGML_NATIVE=OFF -DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements.lock

      - name: Restore the wheels of llama.cpp and torch
        id: wheels
        uses: actions/cache@v5
        with:
          path: ~/wheels
          key: wheels-${{ hashFiles('requirements.lock', '.github/workflows/ci.yml') }}

      - name: Build llama.cpp, and fetch torch without CUDA
        if: steps.wheels.outputs.cache-hit != 'true'
        run: |
          wheel() { python -m pip wheel --no-deps --no-cache-dir --constraint requirements.lock --wheel-dir ~/wheels "$@"; }
          wheel llama-cpp-python
          wheel torch --index-url https://download.pytorch.org/whl/cpu

      # At one version, pip prefers a wheel to a source archive, and 2.0+cpu to 2.0.
      - name: Offer the wheels to pip
        run: echo "PIP_FIND_LINKS=$HOME/wheels" >> "$GITHUB_ENV"

      - name: Restore the base models that the tests train from
        uses: actions/cache@v5
        with:
          path: ~/.cache/huggingface/hub
          key: base-model-${{ hashFiles('pipeline/victor_edge/stages/recipe.py', 'configs/tiny.yaml') }}
          restore-keys: base-model-

      - run: .ci/run

      - if: inputs.release
        run: make release

      - if: inputs.release
        uses: actions/upload-artifact@v7
        with:
          name: package
          path: |
            dist/package/*
            !dist/package/stage.json
          if-no-files-found: error

  # What a user does: the wheel alone, with no compiler and no checkout on the path.
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          check-latest: true

      - run: python -m pip wheel --no-deps --wheel-dir dist .
      - run: python -m pip install dist/*.whl
      - run: python .ci/answer.py
