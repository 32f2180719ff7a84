#!/usr/bin/env bash
# Installs the outside peers (libsrt, ffmpeg, GStreamer, VLC, tshark, go-libp2p, js-libp2p, Chromium,
# Prometheus), lints and builds our programs on them, and runs the interop suite. Arguments go to the test
# programs. Without any, the C peer's cases then run again on our own libsrt. A peer that is missing fails
# the suite, and so does a system that grants no network namespaces.
set -euo pipefail
cd "$(dirname "$0")/.."

built=$(realpath -m "${CARGO_TARGET_DIR:-target}/peers")
go_version=$(sed -n 's/^go \([0-9]*\.[0-9]*\).*/\1/p' tests/peers/go/go.mod)
node_version=20

# at_least WANTED COMMAND...: whether the command prints that version or a later one.
at_least() {
    local found
    found=$("${@:2}" 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)+' | head -n 1) || return 1
    printf '%s\n' "$1" "$found" | sort --version-sort --check=quiet
}

# provide PROGRAM VERSION-ARGUMENT VERSION CONDA-PACKAGE DEBIAN-PACKAGE...
provide() {
    local program=$1 ask=$2 version=$3 conda=$4
    PATH="$built/$program/bin:$PATH"
    if at_least "$version" "$program" "$ask"; then
        return
    elif command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$built/$program" -c conda-forge "$conda>=$version"
    else
        .ci/install-packages "${@:5}"
    fi
    hash -r
    at_least "$version" "$program" "$ask" || {
        echo "$program $version or later is needed: install it, or micromamba to fetch it" >&2
        exit 1
    }
}

.ci/install-packages gcc g++ libc6-dev libsrt-openssl-dev srt-tools ffmpeg tshark chromium firefox-esr \
    iproute2 nftables util-linux libfaketime gstreamer1.0-tools gstreamer1.0-plugins-bad \
    vlc-bin vlc-plugin-base vlc-plugin-access-extra valgrind pkg-config ethtool
# Installing it would start it as a service.
PATH="$built/prometheus/usr/bin:$PATH"
hash prometheus promtool 2>/dev/null || .ci/install-packages --unpack "$built/prometheus" prometheus
# Later releases of Debian package it apart.
hash promtool 2>/dev/null || .ci/install-packages --unpack "$built/prometheus" promtool
provide go version "$go_version" go-nocgo golang-go
provide node --version "$node_version" nodejs nodejs npm

(
    cd tests/peers/go
    export CGO_ENABLED=0
    gofmt -d . | diff -u /dev/null -
    go build -o "$built/go-peer" .
    go vet .
    # The same source on a release that can dial us by WebTransport.
    go build -modfile v0.48.mod -o "$built/go-peer-0.48" .
)
(
    cd tests/peers/js
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
    npx --no-install tsc --project jsconfig.json
)
(
    cd examples/js-libp2p
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
    npx --no-install tsc --project jsconfig.json
    npm run --silent build
)

interop() {
    CLOSECODE_GO_PEER="$built/go-peer" CLOSECODE_GO_0_48_PEER="$built/go-peer-0.48" \
        cargo test --locked --workspace --test interop -- "$@"
}

# The cases with groups and AES-GCM need another libsrt, or ours, and are listed as ignored without it.
ignored=${CLOSECODE_LIBSRT:-}${CLOSECODE_DROP_IN:-}

# Two at a time: the transfers are large, and the peers give up on a connection that starves.
interop --test-threads=2 ${ignored:+--include-ignored} "$@"

# For time, this leaves out the large transfers and the longest group case. `network` is another crate's.
if [[ $# -eq 0 && -z ${CLOSECODE_DROP_IN:-} ]]; then
    CLOSECODE_DROP_IN=1 interop --test-threads=3 --include-ignored \
        --skip _100_mb --skip joins_late --skip network:: \
        {closing,fec,fec_handshake,gcm,group_endings,groups,handshake,key_length}:: \
        {live,live_buffers,matrix,peer_error,sealing,transfer}::
fi
