#!/usr/bin/env bash
# Runs the code that parses untrusted input under ASan and UBSan, and the core under TSan too.
set -euo pipefail
cd "$(dirname "$0")/.."

build() {
  .conda/bin/cmake --preset "$1" >/dev/null
  .conda/bin/cmake --build --preset "$1"
}

# The core's tests mostly use one core, so they run beside the other work.
build tsan
# ThreadSanitizer cannot start under the address randomisation of recent kernels.
# The simulated GPU runs on one thread, so its slow tests are left out, but for the one in which several threads feed it.
$(setarch -R true 2>/dev/null && echo setarch -R) build/tsan/bin/core_tests --gtest_brief=1 \
  --gtest_filter='-Streams*:*Conformance*/linear*:*Conformance*/network*:*Conformance*/kmeans*' &
under_tsan=$!
build asan
wait $under_tsan
# Arrow is not built with the sanitizer, so their views of a vector's size differ.
export ASAN_OPTIONS=detect_container_overflow=0
build/asan/bin/core_tests --gtest_brief=1 &
under_asan=$!

for target in build/asan/bin/fuzz_*; do
  "$target" tests/fixtures/*.* tests/fuzz/requests/* 2>build/asan/seeds.log || { cat build/asan/seeds.log; exit 1; }
done
HEADRACE_TEST_SERVER_BIN=build/asan/bin .conda/bin/pytest -n auto tests/serve
# Left out: a test of a budget, a long one, and one in which DuckDB 1.5's own driver reads an error that it has freed.
HEADRACE_TEST_PROGRAM=build/asan/bin/headrace .conda/bin/pytest -n auto tests/sql/test_sql.py tests/commands/test_predicting.py \
  -k 'not threads_and_budget and not late_fraction and not bad_query'
wait $under_asan
