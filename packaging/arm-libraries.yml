# The libraries that `make arm-check` links, built for Arm.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libhwy=1
  - libutf8proc=2
  - nlohmann_json=3
  - simdjson=4
