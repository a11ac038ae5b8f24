#!/usr/bin/env bash
# Checks and builds the programs through which the tests use JDBC and pgx, into build/clients.
# `scripts/setup.sh clients` installs what this needs.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/build/clients
PATH=$PATH:$PWD/build/go/bin
cd tests/postgres/clients

mkdir -p "$out"
javac -Xlint:all -Werror -d "$out" Jdbc.java
export CGO_ENABLED=0
gofmt -d . | diff /dev/null -
go build -o "$out/pgx" .
