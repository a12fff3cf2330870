package:
  name: headrace
  version: ${{ env.get("HEADRACE_VERSION") }}

source:
  path: ..

build:
  # CUDA is left out, since it would tie the package to the building machine's toolkit.
  script:
    - cmake -B native -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE="$PYTHON" -DHEADRACE_CUDA=OFF -DHEADRACE_TESTS=OFF
    - cmake --build native
    # Without its hook, the wheel has only the Python source. The program itself then replaces the wheel's command.
    - HATCH_BUILD_NO_HOOKS=true $PYTHON -m pip install . --no-deps --no-build-isolation
    - rm "$PREFIX/bin/headrace" "$SP_DIR/_headrace_command.py"
    - cmake --install native --component native --strip --prefix "$PREFIX"
    - cmake --install native --component _engine --strip --prefix "$SP_DIR/headrace"

requirements:
  build:
    - gxx_linux-64 15.*
    - sysroot_linux-64 2.28.*
    - cmake 4.*
    - ninja
  host:
    - python 3.12.*
    - pip
    - nanobind 2.*
    - hatchling 1.*
    - libarrow 25.*
    - libparquet 25.*
    - aws-sdk-cpp
    - orc
    - libarchive 3.*
    - libiconv 1.*
    - expat 2.*
    - libhwy 1.*
    - xxhash 0.8.*
    - eigen 5.*
    - libutf8proc 2.*
    - cli11 2.*
    - nlohmann_json 3.*
    - fast_float 8.*
    - simdjson 4.*
    - tomlplusplus 3.*
    - libadbc-driver-manager 1.*
    - libboost-headers 1.*
    - libnghttp2 1.*
    - libprotobuf
    - prometheus-cpp 1.*
    - openssl 3.*
    - zlib 1.*
  run:
    - python
    - numpy 2.*
    - pyarrow 25.*
    - libduckdb 1.5.*
    - distributed
  ignore_run_exports:
    by_name: [xxhash]

tests:
  - script: headrace --version
  - python:
      imports: [headrace]
      pip_check: false

about:
  summary: Train models on tables that do not fit in memory, with one command
  license: Apache-2.0
  license_file: LICENSE
