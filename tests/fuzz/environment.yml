# libFuzzer needs clang. `make fuzz` creates this in build/fuzz-env/.
name: headrace-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - compiler-rt=22
  - libstdcxx-devel_linux-64=15
