#!/usr/bin/env bash
# Usage: run.sh COMMAND [ARG...]
# Brings the environment and the build up to date, then runs COMMAND in them, on a network of its own.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
"$here/bootstrap.sh"
source "$here/env.sh"
objrec warmup >/dev/null
export PYTHONPATH=$PYTHONPATH:$here/../../test  # the demo and the benchmarks use its harness.py and scenes.py
exec "$here/isolated.sh" "$@"
