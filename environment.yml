# Everything that building, testing and linting need. `make` creates it in .conda/. A build by pip takes only the
# packages above the line "# Tests".
name: headrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=15
  - sysroot_linux-64=2.28  # The oldest glibc that the wheels run on.
  - cmake=4
  - ninja=1
  - ccache=4
  # Libraries
  - libarrow=25
  - libparquet=25
  - aws-sdk-cpp
  - orc
  - libarchive 3.* lgpl*  # The other build links LZO, which is under the GPL.
  - libiconv=1
  - expat=2
  - libhwy=1
  - xxhash=0.8
  - eigen=5
  - libutf8proc=2
  - cli11=2
  - nlohmann_json=3
  - fast_float=8
  - simdjson=4
  - tomlplusplus=3
  - libduckdb=1.5
  - libadbc-driver-manager=1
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
  # Bundling the libraries
  - binutils
  - patchelf>=0.18
  # Tests
  - pip
  - numpy=2
  - pyarrow=25
  - gtest=1
  - pytest
  - pytest-xdist
  - scikit-learn=1
  - pandas=3
  - polars=1
  - openpyxl
  - xlsxwriter
  - dask-core
  - distributed
  - ipykernel
  - minio-server
  - python-rapidjson
  - geventhttpclient
  - ml_dtypes
  - prometheus_client
  - onnxruntime=1=*cpu
  - libxgboost=3=cpu*
  # Packaging
  - hatchling=1
  - rattler-build
  - auditwheel
  # Linters and the fuzzer
  - clangxx=22
  - compiler-rt=22
  - clang-tools=22
  - actionlint
  - ruff
  - mypy
