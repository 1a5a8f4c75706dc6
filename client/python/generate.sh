#!/usr/bin/env bash
# Regenerates src/minrisk/v1 from the protos.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/install.sh

readonly OUT=client/python/src

use_venv python-stubs client/python/generate-requirements.txt

mapfile -t services < <(grep --files-with-matches '^service ' proto/minrisk/v1/*.proto)
rm -f "$OUT"/minrisk/v1/*_pb2*
protoc=(python -m grpc_tools.protoc -Iproto)
"${protoc[@]}" --python_out="$OUT" --mypy_out="quiet:$OUT" proto/minrisk/v1/*.proto
"${protoc[@]}" --grpc_python_out="$OUT" --mypy_grpc_out="quiet:$OUT" "${services[@]}"
# A wheel contains only the files inside the package.
cp client/service_config.json proto/result_columns.json "$OUT/minrisk"
