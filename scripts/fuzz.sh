#!/usr/bin/env bash
# Usage: fuzz.sh SECONDS SEED [TARGET...]. Runs the libFuzzer targets side by side.
# The corpus, logs and any failing input stay in build-fuzz/TARGET.work/. Seed 0 is a random one.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1 seed=$2
shift 2
(($#)) || mapfile -t all < <(basename -s .c fuzz/fuzz_*.c)
targets=("$@" "${all[@]}")

"${HEADRACE_VENV:-.venv}/bin/python" -m fuzz.make_seeds build-fuzz/seeds

declare -A process
for target in "${targets[@]}"; do
    work=build-fuzz/$target.work
    mkdir -p "$work/corpus" "build-fuzz/seeds/$target"
    flags=(-max_total_time="$seconds" -seed="$seed" -timeout=30 -artifact_prefix="$work/")
    [[ ! -f fuzz/$target.dict ]] || flags+=(-dict="fuzz/$target.dict")
    scripts/without_aslr.sh "build-fuzz/$target" "${flags[@]}" \
        "$work/corpus" "build-fuzz/seeds/$target" >"$work/log" 2>&1 &
    process[$target]=$!
done
trap 'kill "${process[@]}"; exit 130' INT TERM

status=0
for target in "${targets[@]}"; do
    log=build-fuzz/$target.work/log
    if wait "${process[$target]}"; then
        echo "$target: clean: $(grep DONE "$log")"
    else
        tail -n 80 "$log"
        echo "$target: FAILED; see $log"
        status=1
    fi
done
exit $status
