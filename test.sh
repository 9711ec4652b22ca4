#!/usr/bin/env bash
# Tests every module. Arguments, such as -race, go to "go test".
# A module that needs a newer Go than is at hand is skipped, and named.
set -euo pipefail
cd "$(dirname "$0")"

# Prints the version of Go that a module would be tested with. GOTOOLCHAIN may let go fetch
# a newer one for it. If that download fails, the installed version is all there is.
go_for() {
  local version
  version=$(go -C "$1" env GOVERSION || GOTOOLCHAIN=local go env GOVERSION)
  sed -E 's/^[^0-9]*([0-9.]+).*/\1/' <<<"$version"
}

# Succeeds if the first version is older than the second.
is_older() {
  local oldest
  oldest=$(printf '%s\n' "$1" "$2" | sort -t. -k1,1n -k2,2n -k3,3n | sed -n 1p)
  [ "$oldest" != "$2" ]
}

for module in . contrib/* bench; do
  needed=$(awk '$1 == "go" { print $2 }' "$module/go.mod")
  at_hand=$(go_for "$module")

  # The root module is never skipped, or a run could pass that had tested nothing.
  if [ "$module" != . ] && is_older "$at_hand" "$needed"; then
    echo "--- SKIP: module $module needs Go $needed, and this is Go $at_hand"
    continue
  fi

  flags=(-timeout 30m)

  # Before Go 1.25.2, the runtime can hang when WaitGroups are used under testing/synctest
  # on several CPUs at once (https://go.dev/issue/75134).
  if is_older "$at_hand" 1.25.2; then
    flags+=(-cpu 1)
  fi

  # Only -v names the tests that were skipped, so it is on, less its lines for passes.
  go -C "$module" test -v "${flags[@]}" "$@" ./... | grep -Ev '^ *(=== |--- PASS|PASS$|\? )'
done
