-- funnel
SELECT depth, count(*) AS sessions FROM (SELECT window_funnel(INTERVAL '2 minutes', ts, event = 'start', event = 'play', event = 'buffer', event = 'seek') AS depth FROM events GROUP BY session_id) AS s GROUP BY depth ORDER BY depth;
-- funnel: chdb
SELECT depth, count(*) AS sessions FROM (SELECT windowFunnel(120000000)(toUInt64(toUnixTimestamp64Micro(ts)), event = 'start', event = 'play', event = 'buffer', event = 'seek') AS depth FROM events GROUP BY session_id) AS s GROUP BY depth ORDER BY depth;

-- time in state
SELECT event, sum(us) AS total_us FROM (SELECT event, date_diff('microsecond', ts, lead(ts) OVER (PARTITION BY session_id ORDER BY ts)) AS us FROM events) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;
-- time in state: duckdb
SELECT event, sum(us) AS total_us FROM (SELECT event, lead(t) OVER (PARTITION BY session_id ORDER BY t) - t AS us FROM (SELECT event, session_id, epoch_us(ts) AS t FROM events) AS e) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;
-- time in state: datafusion polars
SELECT event, sum(us) AS total_us FROM (SELECT event, lead(t) OVER (PARTITION BY session_id ORDER BY t) - t AS us FROM (SELECT event, session_id, CAST(ts AS bigint) AS t FROM events) AS e) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;
-- time in state: chdb
SELECT event, sum(us) AS total_us FROM (SELECT event, leadInFrame(t) OVER (PARTITION BY session_id ORDER BY t ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) - t AS us FROM (SELECT event, session_id, toUnixTimestamp64Micro(ts) AS t FROM events) AS e) AS s WHERE us > 0 GROUP BY event ORDER BY total_us;

-- lookup join
SELECT platform, count(*) AS n, sum(buffer_ms) AS buffering FROM events AS e JOIN devices AS d ON e.device_id = d.device_id GROUP BY platform ORDER BY platform;

-- p95 by CDN
SELECT cdn, percentile_cont(0.95) WITHIN GROUP (ORDER BY throughput_mbps) AS p95 FROM events GROUP BY cdn ORDER BY cdn;
-- p95 by CDN: polars
SELECT cdn, quantile_cont(throughput_mbps, 0.95) AS p95 FROM events GROUP BY cdn ORDER BY cdn;
-- p95 by CDN: chdb
SELECT cdn, quantileExactInclusive(0.95)(throughput_mbps) AS p95 FROM events GROUP BY cdn ORDER BY cdn;

-- LIKE by strings
SELECT device, event_type, count(*) AS n FROM events WHERE url LIKE '%/live/%' GROUP BY device, event_type ORDER BY device, event_type;
