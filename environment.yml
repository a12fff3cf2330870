# Everything that building, testing and linting need. `make` creates it in .conda/.
name: headrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=15
  - cmake=4
  - ninja=1
  - ccache=4
  # Libraries
  - libarrow=25
  - libparquet=25
  - libhwy=1
  - xxhash=0.8
  - cli11=2
  - nlohmann_json=3
  - fast_float=8
  - simdjson=4
  - tomlplusplus=3
  - libduckdb=1.5
  - libadbc-driver-manager=1
  - libxgboost=3=cpu*
  - onednn=3
  # Tests
  - gtest=1
  - python=3.12
  - pytest
  - pytest-xdist
  - numpy=2
  - pyarrow-core=25
  - scikit-learn=1
  - pandas=3
  - minio-server
  - onnxruntime=1=*cpu
  # Linters and the fuzzer
  - clangxx=22
  - compiler-rt=22
  - clang-tools=22
  - ruff
  - mypy
