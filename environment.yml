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
  # The server
  - libboost-headers=1
  - libnghttp2=1
  - libprotobuf
  - prometheus-cpp=1
  - openssl=3
  - zlib=1
  # The Python package
  - python=3.12
  - nanobind=2
  - scikit-build-core=1
  - pip
  - numpy=2
  - pyarrow=25
  # Packaging
  - rattler-build
  # Tests
  - gtest=1
  - pytest
  - pytest-xdist
  - scikit-learn=1
  - pandas=3
  - polars=1
  - dask-core
  - distributed
  - ipykernel
  - minio-server
  - python-rapidjson
  - geventhttpclient
  - ml_dtypes
  - prometheus_client
  - onnxruntime=1=*cpu
  # Linters and the fuzzer
  - clangxx=22
  - compiler-rt=22
  - clang-tools=22
  - ruff
  - mypy
