name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      # The tests install etcd, kube-apiserver, Helm and their other programs with it.
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/plangate
          key: cargo-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
      # PLANGATE_OUTSIDE is not set here, so the tests on other people's files are listed as ignored.
      - run: .ci/run
