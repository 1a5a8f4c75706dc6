#!/usr/bin/env bash
# Runs the manual's grpcurl command, which `./dev test` skips when grpcurl is not installed.
# Run `./dev test` first.
set -euo pipefail
source scripts/install.sh
use_conda_tool grpcurl 1.9.3
use_test_venv
python -m pytest tests/e2e/test_manual.py -k grpcurl
