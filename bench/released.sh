#!/usr/bin/env bash
# Runs this tree beside the earlier releases, in a copy. Arguments, such as -v, go to "go test".
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
tar -c --exclude .git . | tar -x -C "$copy"

# One program cannot hold two versions of a module, so each release moves to a path of its own.
for commit in 31e0420 38cace5 520a50f; do
  old=$copy/bench/released/$commit
  mkdir -p "$old"
  git archive "$commit" | tar -x -C "$old"
  find "$old" -name go.mod -delete
  find "$old" -name '*.go' -exec perl -pi -e "s{\"\Q$module\E}{\"$module/bench/released/$commit}" {} +
  sed "s/COMMIT/$commit/g" bench/testdata/link_released_test.go >"$copy/bench/link_${commit}_test.go"

  if [ -d "$old/bulk" ]; then
    sed "s/COMMIT/$commit/g" bench/testdata/link_released_bulk_test.go >"$copy/bench/link_${commit}_bulk_test.go"
  fi
done

go -C "$copy/bench" test -trimpath -timeout 60m -run '^TestReleased' "$@"
