name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ray-project/kuberay
          ref: v1.7.0
          path: build/kuberay
          sparse-checkout: ray-operator/config/crd/bases
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: astral-sh/setup-uv@v6
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run
        env:
          # The default torch for Linux is a CUDA build of several GB.
          INSTALL: uv pip install --python .venv --torch-backend cpu
          FARREACH_RAYJOB_CRD: ${{ github.workspace }}/build/kuberay/ray-operator/config/crd/bases/ray.io_rayjobs.yaml

  # The two ends of the ranges in pyproject.toml. `check` has the versions in constraints.txt.
  ranges:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", resolution: lowest-direct}
          - {python: "3.13", resolution: highest}
    env:
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uv venv --python ${{ matrix.python }}
      - run: >-
          uv pip compile pyproject.toml --extra onnx --extra tensorboard --extra video
          --resolution ${{ matrix.resolution }} --output-file "$RUNNER_TEMP/versions.txt"
      - run: uv pip install --constraint "$RUNNER_TEMP/versions.txt" --editable '.[dev]'
      - run: bash tests/install-tools.sh
      - run: .venv/bin/pytest -n 2 --dist loadgroup -m "not long and not slow"
      - run: .venv/bin/pytest tests/trained/test_export.py -m "not long"
