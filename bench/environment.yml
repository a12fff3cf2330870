# The tools that headrace is measured against. `make bench` creates it in .conda-peers/.
name: headrace-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pyarrow=25
  - polars
  - python-duckdb
  - scikit-learn
  - vowpalwabbit
  - setuptools<80  # Vowpal Wabbit imports pkg_resources.
  - lightgbm=4
  - pyspark=4
  - openjdk=21
  - pandas
  - matplotlib-base
  - fastapi-core
  - uvicorn
  - uvloop
  - httptools
  - wrk
  - python-igraph
