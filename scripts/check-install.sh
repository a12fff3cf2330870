#!/usr/bin/env bash
# Installs the last commit into fresh prefixes from a clone, removes the clone, and uses each.
# usage: check-install.sh [make] [pip] [conda]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d "${TMPDIR:-/var/tmp}/headrace-install.XXXXXX")
trap 'rm -rf "$work"' EXIT
PATH=$(tr : '\n' <<<"$PATH" | grep -vF "$root/" | paste -sd :)
unset MAKEFLAGS PYTHONPATH
cd "$work"
git clone --quiet "$root" checkout
cp -r checkout/examples checkout/tests/install/first_steps.py .

install_by_make() { make -C checkout install PREFIX="$work/make"; }

install_by_pip() {
  python3 -m venv pip
  pip/bin/pip install --no-cache-dir "git+file://$work/checkout"
}

install_by_conda() {
  make -C checkout package
  printf 'channels: [file://%s, conda-forge, nodefaults]\ndependencies: [headrace]\n' "$work/checkout/dist" >conda.yml
  checkout/scripts/create-env.sh conda.yml "$work/conda"
}

use() {
  local prefix=$work/$1
  local bare=(env -i "HOME=$work/home" "PATH=$prefix/bin:/usr/bin:/bin")
  if [[ $1 == make ]]; then
    "${bare[@]}" "$root/.conda/bin/python" first_steps.py --program-only
  else
    "${bare[@]}" python first_steps.py
  fi
  test -s "$prefix/share/bash-completion/completions/headrace"
  if [[ $1 == make || $1 == conda ]]; then
    # With the machine's own compiler, as a user would, if it has one that knows C++20.
    local compiler=$root/.conda/bin/g++
    [[ $1 == make ]] && c++ -std=c++20 -fsyntax-only -xc++ - <<<'#include <span>' 2>/dev/null && compiler=c++
    "$root/.conda/bin/cmake" -S examples/embedding -B "embedding-$1" -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$compiler" >/dev/null
    make -s -C "embedding-$1" >/dev/null
    "${bare[@]}" "embedding-$1/embedding" rows.csv y predictions.csv 'x >= 0' | grep -q '^auc'
  fi
  echo "$1: the install trains, queries, serves and predicts"
}

for route; do
  "install_by_$route" >"$route.log" 2>&1 || { tail -n 60 "$route.log"; exit 1; }
done
rm -rf checkout
for route; do use "$route"; done
