#!/bin/sh
# Policies hold what an agent could undo in the browser's settings. They bind every user of the machine.
# DESTDIR stands for the root, as it does for `make install`.
set -eu

for browser in chromium opt/chrome opt/chrome_for_testing; do
    folder=${DESTDIR:-}/etc/$browser/policies/managed
    (umask 022 && mkdir -p "$folder")
    install -m 644 "$(dirname "$0")/policies.json" "$folder/deskspec.json"
done
