# The tools that headrace is measured against. `make bench` creates it in .conda-peers/.
name: headrace-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pyarrow
  - polars
  - python-duckdb
  - scikit-learn
  - vowpalwabbit
  - xgboost=*=*cpu*
  - pytorch=*=cpu*
  - setuptools<80
