# PyTorch, whose libraries conflict with Vowpal Wabbit's. `make bench` creates it in .conda-peers/torch/.
name: headrace-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pyarrow=25
  - polars
  - scikit-learn
  - pytorch=2=cpu*
