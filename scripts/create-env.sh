#!/usr/bin/env bash
# Creates the conda environment that FILE describes in PREFIX, with whichever tool this machine has.
# usage: create-env.sh FILE PREFIX
set -euo pipefail
file=$1
prefix=$2

# The wheels carry these libraries, so choose builds that run on the oldest glibc that the wheels do.
export CONDA_OVERRIDE_GLIBC=2.28

rm -rf "$prefix"
# A build by pip names a Python that has py-rattler.
if [[ -n ${RATTLER_PYTHON:-} ]]; then
  exec "$RATTLER_PYTHON" "$(dirname "$0")/rattler_env.py" "$file" "$prefix"
fi
if command -v micromamba >/dev/null; then
  exec micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" --file "$file"
fi
for tool in mamba conda; do
  if command -v "$tool" >/dev/null; then
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true exec "$tool" env create --quiet --prefix "$prefix" --file "$file"
  fi
done

if ! command -v python3 >/dev/null; then
  echo "error: setting up needs one of micromamba, mamba, conda or python3" >&2
  exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if ! python3 -m venv "$scratch/venv"; then
  echo "error: python3 cannot make a venv. Install python3-venv, or micromamba." >&2
  exit 1
fi
"$scratch/venv/bin/pip" install --quiet py-rattler pyyaml
"$scratch/venv/bin/python" "$(dirname "$0")/rattler_env.py" "$file" "$prefix"
