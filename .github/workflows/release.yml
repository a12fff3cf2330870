# Builds the wheels and the conda package from a tag such as v0.1.0, checks them, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    # This image has nvcc, so the wheels get the CUDA back end.
    container: nvidia/cuda:13.0.0-devel-ubuntu24.04
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git googletest make python3-venv
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the project's version
        run: grep --fixed-strings "project(headrace VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: make check-wheel
      - run: make arm-check
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/*.whl
          if-no-files-found: error

  conda:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make package
      - uses: actions/upload-artifact@v4
        with:
          name: conda
          path: dist/linux-64/*.conda
          if-no-files-found: error

  release:
    needs: [wheels, conda]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
