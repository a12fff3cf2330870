# The headers for the wheel of Python 3.11.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
