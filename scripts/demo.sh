#!/usr/bin/env bash
# Trains on a generated click log several times its memory budget, cold and then cached, and predicts.
# usage: demo.sh [THREADS]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$root/build/demo"
cd "$root/build/demo"
export PATH="$root/build/bin:$PATH" HEADRACE_CACHE_DIR=$PWD/cache

show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

if [ ! -f new.csv ]; then
  echo "Generating 10 million rows in $PWD/clicks: 658 MB as Parquet, and 1.2 GiB once decoded"
  "$root/.conda/bin/python" "$root/bench/clicks.py" . --demo >/dev/null
fi
headrace cache clear --quiet
train="headrace train 'clicks/*.parquet' --target label --memory 512MiB${1:+ --threads $1} -o model.hrm"
show "$train"
show "${train/model.hrm/quick.hrm} --effort quick  # a quicker model, from the cache"
show "headrace predict model.hrm new.csv --keep id -o scores.csv"
show "head -n 4 scores.csv"
printf '\nThe files are in %s. To use headrace anywhere:\n  export PATH="%s:$PATH"\n' "$PWD" "$root/build/bin"
