#!/usr/bin/env bash
# Installs what is missing for each named job: build, test, arm, browser, clients, minio, package, wheel, lint, fuzz or bench.
# With --libraries, only prints the Debian packages of the libraries that the program is built with.
#
# HEADRACE_VENV names the Python environment to make or use (default: .venv).
# HEADRACE_NO_INSTALL=1 installs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
mapfile -t libraries < <(echo libc6-dev && awk '!/^#/ { print $3 }' cmake/libraries.txt)
if [[ ${1:-} == --libraries ]]; then
    echo "${libraries[*]}"
    exit
fi
[[ -z ${HEADRACE_NO_INSTALL:-} ]] || exit 0

venv=${HEADRACE_VENV:-.venv}
debian=(gcc make cmake ninja-build pkgconf curl tzdata libjs-chart.js libjs-codemirror
    "${libraries[@]}")
python=()
for job in "$@"; do
    case $job in
    build) ;;
    arm) debian+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user) ;;
    browser) debian+=(chromium chromium-driver) ;;
    clients)
        debian+=(libpostgresql-jdbc-java)
        command -v javac >/dev/null || debian+=(default-jdk-headless)
        command -v go >/dev/null || wants_go=1 # Debian 12's is too old for pgx.
        ;;
    minio) wants_minio=1 ;;
    test)
        debian+=(dpkg-dev libcmocka-dev openssl postgresql-client python3-dev)
        python+=(adbc-driver-postgresql chdb dask datafusion distributed duckdb hypothesis numpy
            pandas polars psycopg psycopg-binary pyarrow pytest pytest-xdist selenium sqlalchemy
            tpcgen-cli)
        ;;
    package) debian+=(dpkg-dev) ;;
    wheel)
        debian+=(ccache git patchelf python3-dev)
        python+=(auditwheel build scikit_build_core)
        ;;
    lint)
        debian+=(clang-format clang-tidy eslint libcmocka-dev python3-dev)
        python+=(dask distributed duckdb mypy numpy polars psycopg pytest ruff)
        ;;
    fuzz)
        debian+=(clang libclang-rt-dev llvm)
        python+=(numpy pyarrow)
        ;;
    bench)
        debian+=(fio time python3-dev)
        python+=(adbc-driver-postgresql chdb dask datafusion distributed duckdb duckdb-cli numpy
            pandas polars psycopg psycopg-binary pyarrow tpcgen-cli)
        ;;
    *)
        echo "setup: unknown job '$job'; the jobs are build, test, arm, browser, clients, minio, package, wheel, lint, fuzz and bench" >&2
        exit 2
        ;;
    esac
done

install_debian_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "setup: no apt-get here; the build needs your system's versions of: $*"
        return
    fi
    for package in "$@"; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "setup: as root, run: apt-get install ${missing[*]}" >&2
            exit 1
        fi
        as_root=(sudo)
    fi
    echo "setup: installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_packages() {
    local package installed missing=()
    if [[ ! -x $venv/bin/pip ]]; then
        echo "setup: making a Python environment in $venv"
        python3 -m venv "$venv"
    fi
    installed=$("$venv/bin/python" -m pip freeze)
    for package in "$@"; do
        grep -qixF "$(grep -i "^$package==" scripts/constraints.txt)" <<<"$installed" ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "setup: installing with pip into $venv: ${missing[*]}"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --constraint scripts/constraints.txt "${missing[@]}"
}

# Installs a package of conda-forge's into a folder, unless that has the named file already.
install_conda_package() {
    local package=$1 folder=$2 file=$3 installer
    [[ ! -e $folder/$file ]] || return 0
    installer=$(type -P micromamba || type -P mamba || type -P conda || true)
    if [[ -z $installer ]]; then
        echo "setup: $package needs micromamba, mamba or conda; without it some tests are skipped"
        return
    fi
    echo "setup: installing with ${installer##*/} into $folder: $package"
    "$installer" create --quiet --yes --prefix "$PWD/$folder" --override-channels \
        --channel conda-forge "$package" >/dev/null
}

if ((${#python[@]})) && ! python3 -c 'import ensurepip' 2>/dev/null; then
    debian+=(python3-venv ca-certificates)
fi
mapfile -t debian < <(printf '%s\n' "${debian[@]}" | sort -u)
install_debian_packages "${debian[@]}"
# From Debian 13 on, names such as US/Eastern are in a package of their own.
[[ -e /usr/share/zoneinfo/US/Eastern ]] || install_debian_packages tzdata-legacy
if ((${#python[@]})); then
    mapfile -t python < <(printf '%s\n' "${python[@]}" | sort -u)
    install_python_packages "${python[@]}"
fi
if [[ -n ${wants_go:-} ]]; then
    install_conda_package go-nocgo build/go bin/go
fi
if [[ -n ${wants_minio:-} ]]; then
    install_conda_package minio-server build/minio bin/minio
    install_conda_package libcurl build/libcurl lib/libcurl.so.4
fi
