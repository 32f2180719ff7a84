#!/usr/bin/env bash
# Builds the C library, and installs it with its headers and its pkg-config file.
set -euo pipefail

usage="usage: $0 [--from DIR] PREFIX
  --from DIR  take libsrt.so and libsrt.a from DIR instead of building them"

fail() {
    echo "error: $*" >&2
    exit 1
}

from='' prefix=''
while (($#)); do
    case $1 in
    -h | --help) echo "$usage" && exit ;;
    --from) [[ -n ${2:-} ]] || fail "--from needs a directory"; from=$2 && shift ;;
    -*) fail "there is no option $1"$'\n'"$usage" ;;
    *) [[ -z $prefix ]] || fail "there is more than one prefix"$'\n'"$usage"; prefix=$1 ;;
    esac
    shift
done
[[ -n $prefix ]] || fail "a prefix is needed"$'\n'"$usage"

crate=$(dirname "$(realpath "$0")")
prefix=$(realpath --canonicalize-missing -- "$prefix")
for system in '' /usr /usr/local; do
    [[ $(realpath -m "$prefix/lib") != "$(realpath -m "$system/lib")" ]] ||
        fail "in $prefix, it would take the place of the system's libsrt for all programs; choose a prefix of its own, such as /opt/closecode"
done
[[ $prefix != *[:\;\$$'\n']* ]] || fail "LD_LIBRARY_PATH cannot name a path with :, ;, \$ or a newline"

# Whether it is a build of this crate, or a text that this script installs.
is_ours() {
    [[ -f $1 ]] && grep --quiet --fixed-strings -e srt_close_withmessage -e 'as closecode implements it' -- "$1"
}

library=libsrt.so.1.5
links=(lib/libsrt-gnutls.so.1.5 lib/libsrt.so)
headers=(access_control.h logging_api.h version.h)
for name in "lib/$library" lib/libsrt.a lib/pkgconfig/srt.pc include/srt/srt.h "${links[@]}" \
    "${headers[@]/#/include/srt/}"; do
    path=$prefix/$name
    if [[ -L $path ]]; then
        [[ " ${links[*]} " == *" $name "* && $(readlink "$path") == "$library" ]]
    else
        [[ ! -e $path ]] || is_ours "$path"
    fi || fail "$path is not closecode's, so nothing was installed; remove it, or choose another prefix"
done

if [[ -z $from ]]; then
    # A relative one is meant from where the user is.
    [[ -z ${CARGO_TARGET_DIR:-} ]] || CARGO_TARGET_DIR=$(realpath -m -- "$CARGO_TARGET_DIR")
    # Cargo's own configuration may move the output too, so it is asked where that is.
    built=$(cd "$crate" && cargo build --release --locked -p srt-ffi --message-format json-render-diagnostics)
    from=$(sed -n 's|.*"\([^"]*\)/libsrt\.so".*|\1|p' <<<"$built")
fi
for name in libsrt.so libsrt.a; do
    is_ours "$from/$name" || fail "$from/$name is missing, or is no build of srt-ffi"
done

umask 022
mkdir -p "$prefix/lib/pkgconfig" "$prefix/include/srt"
trap 'rm -f -- "${new:-}"' EXIT

# put NAME [LINK-TARGET]: without a target, it takes standard input. Renaming leaves the old file to the
# programs that have it mapped.
put() {
    new=$prefix/$1.$$.new
    if (($# > 1)); then ln --symbolic "$2" "$new"; else cat >"$new"; fi
    mv --force --no-target-directory "$new" "$prefix/$1"
}

put "lib/$library" <"$from/libsrt.so"
put lib/libsrt.a <"$from/libsrt.a"
for name in "${links[@]}"; do put "$name" "$library"; done
put include/srt/srt.h <"$crate/include/srt/srt.h"
for name in "${headers[@]}"; do
    printf '%s\n' "// libsrt's API, as closecode implements it, is all in one header." '#include "srt.h"' |
        put "include/srt/$name"
done
{
    # shellcheck disable=SC2001 # Only later versions of bash can name what has matched.
    echo "prefix=$(sed 's/[[:blank:]\\"#'\'']/\\&/g' <<<"$prefix")"
    echo "version=$(sed -n 's/^#define SRT_VERSION_STRING "\(.*\)"/\1/p' "$crate/include/srt/srt.h")"
    cat "$crate/srt.pc.in"
} | put lib/pkgconfig/srt.pc

echo "Installed in $prefix. To run a program on it:"
printf 'LD_LIBRARY_PATH=%q PROGRAM\n' "$prefix/lib"
