#!/usr/bin/env bash
# Installs the outside peers from Debian's packages, and runs the interop suite against them.
# Arguments go to the test program. A peer that is missing fails the suite.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/install-packages gcc libc6-dev libsrt-openssl-dev srt-tools

# One at a time: the transfers are large, and the peers give up on a connection that starves.
cargo test --locked -p closecode-tests --features interop --test interop -- --test-threads=1 "$@"
