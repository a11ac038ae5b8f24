#!/usr/bin/env bash
# Generates four million sample events under build/ and asks a few questions of them.
set -euo pipefail
cd "$(dirname "$0")/.."
events=build/demo-events

show() {
    printf '\n$ build/headrace'
    for word in "$@"; do
        if [[ $word == *' '* ]]; then printf ' "%s"' "$word"; else printf ' %s' "$word"; fi
    done
    printf '\n'
    build/headrace "$@"
}

rm -rf "$events"
show gen "$events" --rows 500000 --files 4 --days 2
show inspect "$events"
show query -t events="$events" --format table --memory 256M --stats "
    SELECT cdn, count(*) AS events, sum(buffer_ms) AS buffering_ms,
           round(avg(bitrate_kbps)) AS bitrate_kbps
    FROM events WHERE throughput_mbps < 40 GROUP BY cdn ORDER BY cdn"
show query -t events="$events" --format table "
    SELECT date_trunc('hour', ts) AS slot, cdn, count(*) AS errors
    FROM events WHERE event = 'error' AND error_code >= 500
    GROUP BY slot, cdn ORDER BY errors DESC, slot, cdn LIMIT 5"
show query -t events="$events" --format table "
    SELECT day, count(DISTINCT user_id) AS viewers FROM events GROUP BY day ORDER BY day"
