# shellcheck shell=bash
# Sourced by the other scripts.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=$root/.cache
# A uv of the user's own comes first; scripts/setup puts one here if there is none.
PATH=$PATH:$cache/uv/bin

say() { echo "${0##*/}: $*" >&2; }

fail() {
    say "$@"
    exit 2
}

# Wait for any other run of the same job in this checkout. The lock ends with the script.
take_lock() {
    mkdir -p "$cache"
    exec 9>"$cache/$1.lock"
    flock 9
}
