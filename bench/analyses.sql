-- Funnel
SELECT depth, count(*) AS sessions FROM (SELECT window_funnel(INTERVAL '2 minutes', ts, event = 'start', event = 'play', event = 'buffer', event = 'seek') AS depth FROM events GROUP BY session_id) AS s GROUP BY depth ORDER BY depth;
-- Funnel: chdb
SELECT depth, count(*) AS sessions FROM (SELECT ifNull(windowFunnel(120000000)(toUInt64(toUnixTimestamp64Micro(ts)), event = 'start', event = 'play', event = 'buffer', event = 'seek'), 0) AS depth FROM events GROUP BY session_id) AS s GROUP BY depth ORDER BY depth;

-- Time in state
SELECT event, sum(us) AS total_us FROM (SELECT event, date_diff('microsecond', ts, lead(ts) OVER (PARTITION BY session_id ORDER BY ts)) AS us FROM events) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;
-- Time in state: duckdb
SELECT event, sum(us) AS total_us FROM (SELECT event, lead(t) OVER (PARTITION BY session_id ORDER BY t) - t AS us FROM (SELECT event, session_id, epoch_us(ts) AS t FROM events) AS e) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;
-- Time in state: datafusion polars
SELECT event, sum(us) AS total_us FROM (SELECT event, lead(t) OVER (PARTITION BY session_id ORDER BY t) - t AS us FROM (SELECT event, session_id, CAST(ts AS bigint) AS t FROM events) AS e) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;
-- Time in state: chdb
SELECT event, sum(us) AS total_us FROM (SELECT event, leadInFrame(t) OVER (PARTITION BY session_id ORDER BY t ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) - t AS us FROM (SELECT event, session_id, toUnixTimestamp64Micro(ts) AS t FROM events) AS e) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;

-- Lookup join
SELECT platform, count(*) AS n, sum(buffer_ms) AS buffering FROM events AS e JOIN devices AS d ON e.device_id = d.device_id GROUP BY platform ORDER BY platform;

-- p95 by CDN
SELECT cdn, percentile_cont(0.95) WITHIN GROUP (ORDER BY throughput_mbps) AS p95 FROM events GROUP BY cdn ORDER BY cdn;
-- p95 by CDN: polars
SELECT cdn, quantile_cont(throughput_mbps, 0.95) AS p95 FROM events GROUP BY cdn ORDER BY cdn;
-- p95 by CDN: chdb
SELECT cdn, quantileExactInclusive(0.95)(throughput_mbps) AS p95 FROM events GROUP BY cdn ORDER BY cdn;

-- LIKE by strings
SELECT device, event_type, count(*) AS n FROM events WHERE url LIKE '%/live/%' GROUP BY device, event_type ORDER BY device, event_type;

-- TPC-H Q1
SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty, sum(l_extendedprice) AS sum_base_price, sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price, sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge, avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc, count(*) AS count_order FROM events WHERE l_shipdate <= DATE '1998-09-02' GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus;

-- TPC-H Q6
SELECT sum(l_extendedprice * l_discount) AS revenue FROM events WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01' AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24;

-- Episodes
SELECT stalls, count(*) AS episodes, sum(ms) AS total_ms FROM events MATCH_RECOGNIZE (PARTITION BY session_id ORDER BY ts MEASURES count(*) AS stalls, sum(buffer_ms) AS ms PATTERN (stall+) DEFINE stall AS event = 'buffer') GROUP BY stalls ORDER BY stalls;
-- Episodes by running sum
SELECT stalls, count(*) AS episodes, sum(ms) AS total_ms FROM (SELECT session_id, run, count(*) AS stalls, sum(CAST(buffer_ms AS bigint)) AS ms FROM (SELECT session_id, is_other, buffer_ms, sum(is_other) OVER (PARTITION BY session_id ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS run FROM (SELECT session_id, ts, buffer_ms, CASE WHEN event = 'buffer' THEN 0 ELSE 1 END AS is_other FROM events) AS e) AS r WHERE is_other = 0 GROUP BY session_id, run) AS s GROUP BY stalls ORDER BY stalls;
-- Episodes by row numbers
SELECT stalls, count(*) AS episodes, sum(ms) AS total_ms FROM (SELECT session_id, run, count(*) AS stalls, sum(CAST(buffer_ms AS bigint)) AS ms FROM (SELECT session_id, buffer_ms, n - row_number() OVER (PARTITION BY session_id ORDER BY n) AS run FROM (SELECT session_id, is_stall, buffer_ms, row_number() OVER (PARTITION BY session_id ORDER BY ts) AS n FROM (SELECT session_id, ts, buffer_ms, event = 'buffer' AS is_stall FROM events) AS e) AS p WHERE is_stall) AS r GROUP BY session_id, run) AS s GROUP BY stalls ORDER BY stalls;

-- Funnel as a pattern
SELECT depth, count(*) AS sessions FROM events MATCH_RECOGNIZE (PARTITION BY session_id ORDER BY ts MEASURES count(step.*) AS depth PATTERN (a (other*? b (other*? c (other*? d)?)?)?) SUBSET step = (a, b, c, d) DEFINE a AS event = 'start', b AS event = 'play' AND ts <= a.ts + INTERVAL '2 minutes', c AS event = 'buffer' AND ts <= a.ts + INTERVAL '2 minutes', d AS event = 'seek' AND ts <= a.ts + INTERVAL '2 minutes') GROUP BY depth ORDER BY depth;
