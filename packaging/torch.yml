# PyTorch, for the tests of the examples. Its libraries conflict with the server's, so `make` creates it in .conda/torch/.
name: headrace-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy=2
  - pytorch=2=cpu_generic*
