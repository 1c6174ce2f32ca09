name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/anymetal-tidy
          key: linux-${{ github.sha }}
          restore-keys: linux-
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/*.whl

  action:
    needs: linux
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: wheels
          path: dist
      - id: wheel
        run: echo "path=$(echo dist/*abi3*.whl)" >> "$GITHUB_OUTPUT"
      - uses: ./
        with:
          wheel: ${{ steps.wheel.outputs.path }}
          paths: examples/python/softmax.metal

  # Not yet run: nothing in this project has been built or run on a Mac.
  macos:
    if: github.ref_type != 'tag'
    runs-on: macos-15
    continue-on-error: true
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Fetch Apple's metal-cpp
        run: |
          curl -fsSLO https://developer.apple.com/metal/cpp/files/metal-cpp_26.zip
          unzip -q metal-cpp_26.zip -d "$RUNNER_TEMP"
      - run: ANYMETAL_METAL_CPP_DIR=$RUNNER_TEMP/metal-cpp scripts/test --device apple
