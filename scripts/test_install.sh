#!/usr/bin/env bash
# Usage: test_install.sh PYTHON, where that Python has pytest.
# Installs the wheel and this repository's git URL (so, its last commit), each in a new environment
# outside the checkout, and unpacks the Debian package there. Each then runs the README's examples.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With the same relative paths in both builds, ccache compiles the engine once.
export CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_NOHASHDIR=1 SKBUILD_BUILD_DIR=build-wheel
export PIP_CONSTRAINT=$root/scripts/constraints.txt PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH

run_shell_examples() {
    cd "$root"
    HEADRACE_BIN=$1 "$python" -m pytest -q 'tests/project/test_doc_commands.py::test_shell[README.md]'
}

try() {
    local name=$1 source=$2
    echo "test-install: $source"
    python3 -m venv "$work/$name"
    cd "$work/$name"
    TMPDIR=$work CCACHE_BASEDIR=$work bin/pip install --quiet "$source"
    bin/headrace gen build/events --rows 100000
    bin/python "$root/scripts/check_install.py" "$name"
    bin/pip install --quiet --no-compile dask datafusion distributed duckdb pandas polars pyarrow
    sed -n '/^```python$/,/^```$/{/^```/!p}' "$root/README.md" >examples.py
    [[ -s examples.py ]] || { echo "test-install: the README has no Python example" >&2 && exit 1; }
    bin/python examples.py
    run_shell_examples "$work/$name/bin/headrace"
}

CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root} make wheel
(try wheel "$root"/dist/headrace-*-abi3-manylinux*.whl)
(try git "git+file://$root")
make package
dpkg-deb --extract dist/headrace_*.deb "$work/deb"
run_shell_examples "$work/deb/usr/bin/headrace"
echo "test-install: ok"
