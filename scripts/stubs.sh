#!/usr/bin/env bash
# Writes the Python stubs of protos/ under the folder given.
set -euo pipefail
PATH="$PWD/.venv/bin:$PATH"
mkdir -p "$1/probeaudit/v1"
rm -f "$1"/probeaudit/v1/*_pb2*
python -m grpc_tools.protoc -I protos --python_out="$1" --mypy_out="quiet:$1" protos/probeaudit/v1/*.proto
python -m grpc_tools.protoc -I protos --grpc_python_out="$1" --mypy_grpc_out="quiet:$1" \
  $(grep -l '^service ' protos/probeaudit/v1/*.proto)
echo '"""Generated from protos/ by `make stubs`."""' > "$1/probeaudit/v1/__init__.py"
