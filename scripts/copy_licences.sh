#!/usr/bin/env bash
# copy_licences.sh FOLDER FILE...: copies the copyright file of each Debian package that holds one
# of these files, or a library that one of them loads.
set -euo pipefail
folder=$1
shift
if ! command -v dpkg-query >/dev/null; then
    echo "copy_licences: no dpkg here; add the libraries' licences before you share the wheel" >&2
    exit
fi
mkdir -p "$folder"
mapfile -t loaded < <(ldd "$@" 2>/dev/null | awk '$2 == "=>" { print $3 }' | sort -u)
for file in "$@" "${loaded[@]}"; do
    # By name, since dpkg knows a library under either /lib or /usr/lib.
    owner=$(dpkg-query --search "*/lib/*/${file##*/}" 2>/dev/null ||
        dpkg-query --search "$file" 2>/dev/null) || continue
    cp "/usr/share/doc/${owner%%:*}/copyright" "$folder/${owner%%:*}"
done
cp -rL /usr/share/common-licenses "$folder/" # Those files point here for the full texts.
