#!/usr/bin/env bash
# Usage: run.sh COMMAND [ARG...]
# Brings the environment and the build up to date, then runs COMMAND in them, on a network of its own.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
"$here/bootstrap.sh"
source "$here/env.sh"
objrec warmup >/dev/null
export PYTHONPATH=$PYTHONPATH:$here/../../test  # for scenes.py, which the demo and the benchmarks draw with
exec "$here/isolated.sh" "$@"
