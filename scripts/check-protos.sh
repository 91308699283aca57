#!/usr/bin/env bash
# Checks that the protos are well formed, break nothing that was promised, and match the committed stubs.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

buf lint
buf breaking --against protos/promised.binpb

scripts/stubs.sh "$scratch"
# The other way round, `buf breaking` finds what the protos have and the image lacks.
diff -r -x __pycache__ "$scratch/probeaudit/v1" clients/probeaudit/v1 &&
  buf breaking protos/promised.binpb --against . || {
  echo 'The stubs or protos/promised.binpb are stale: run `make stubs`.' >&2
  exit 1
}
