#!/usr/bin/env bash
# Runs every static check, or those named: format, layers, ruff, mypy, eslint, tidy.
# One failure does not hide the next.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
python=${HEADRACE_VENV:-.venv}/bin/python

c_files() {
    find include src python tests fuzz "${@:2}" -regextype egrep -regex ".*\.($1)" -print0
}

check_format() {
    c_files 'c|h|inc' bench | xargs -0 clang-format --dry-run --Werror
}

check_layers() {
    "$python" scripts/check_layers.py
}

check_ruff() {
    "$python" -m ruff check && "$python" -m ruff format --check
}

check_mypy() {
    "$python" -m mypy
}

check_eslint() {
    # Only Debian's own Node.js looks there by itself.
    NODE_PATH=/usr/share/nodejs eslint --format unix src/server/console
}

check_tidy() {
    {
        c_files c | xargs -0 -n 4 -P "$(nproc)" clang-tidy --quiet -p build &&
            clang-tidy --quiet bench/*.c -- -std=c17 -D_GNU_SOURCE # Its suite compiles it.
    } 2>&1 | sed '/^[0-9]* warnings\? generated\.$/d'
}

(($#)) || set -- format layers ruff mypy eslint tidy
failed=()
for check in "$@"; do
    echo "lint: $check"
    "check_$check" || failed+=("$check")
done
if ((${#failed[@]})); then
    echo "lint: failed: ${failed[*]}" >&2
    exit 1
fi
