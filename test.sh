#!/usr/bin/env bash
# Tests every module. Arguments, such as -race, go to "go test".
set -euo pipefail
cd "$(dirname "$0")"
for module in . contrib/* bench; do
  # Only -v names the tests that were skipped, so it is on, less its lines for passes.
  go -C "$module" test -v -timeout 30m "$@" ./... | grep -Ev '^ *(=== |--- PASS|PASS$|\? )'
done
