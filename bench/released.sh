#!/usr/bin/env bash
# Runs this tree beside release 31e0420, in a copy. Arguments, such as -v, go to "go test".
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
tar -c --exclude .git . | tar -x -C "$copy"

# One program cannot hold two versions of a module, so the release moves to another path.
old=$copy/bench/released
mkdir "$old"
git archive 31e0420 | tar -x -C "$old"
find "$old" -name go.mod -delete
find "$old" -name '*.go' -exec perl -pi -e "s{\"\Q$module\E}{\"$module/bench/released}" {} +
cp bench/testdata/link_released_test.go "$copy/bench"
go -C "$copy/bench" test -run '^TestReleased' "$@"
