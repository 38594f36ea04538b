#!/bin/sh
# Marks the search table in a binary's .eh_frame_hdr as omitted, as a linker does when it cannot sort the entries.
set -e
offset=$(readelf -Wl "$1" | awk '$1 == "GNU_EH_FRAME" { print $2 }')
printf '\377\377' | dd of="$1" bs=1 seek=$((${offset:?} + 2)) conv=notrunc status=none
