-- Questions about the web log of web_log.py. Each order is total, so that answers can be compared.

-- W1: all rows
SELECT count(*) FROM hits;

-- W2: rows of a campaign
SELECT count(*) FROM hits WHERE campaign <> 0;

-- W3: plain totals
SELECT sum(campaign), count(*), avg(width), avg(user_id) FROM hits;

-- W4: users
SELECT count(DISTINCT user_id) FROM hits;

-- W5: phrases
SELECT count(DISTINCT phrase) FROM hits;

-- W6: first and last day
SELECT min(day), max(day) FROM hits;

-- W7: campaigns
SELECT campaign, count(*) AS n FROM hits WHERE campaign <> 0 GROUP BY 1 ORDER BY n DESC, 1;

-- W8: users by region
SELECT region, count(DISTINCT user_id) AS n FROM hits GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W9: a summary of each region
SELECT region, sum(campaign), count(*) AS n, avg(width), count(DISTINCT user_id) FROM hits
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W10: users by phone
SELECT phone, count(DISTINCT user_id) AS n FROM hits WHERE phone <> '' GROUP BY 1 ORDER BY n DESC, 1;

-- W11: top phrases
SELECT phrase, count(*) AS n FROM hits WHERE phrase <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W12: phrases by their users
SELECT phrase, count(DISTINCT user_id) AS n FROM hits WHERE phrase <> ''
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W13: top users
SELECT user_id, count(*) AS n FROM hits GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W14: top users and phrases
SELECT user_id, phrase, count(*) AS n FROM hits GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;

-- W15: any ten groups
SELECT count(*) FROM (SELECT user_id, phrase, count(*) AS n FROM hits GROUP BY 1, 2 LIMIT 10) WHERE n > 0;

-- W16: three keys, nearly all distinct
SELECT user_id, extract(minute FROM ts), phrase, count(*) AS n FROM hits
GROUP BY 1, 2, 3 ORDER BY n DESC, 1, 2, 3 LIMIT 10;

-- W17: one user
SELECT count(*), max(ts) FROM hits WHERE user_id = 4350909328996404490;

-- W18: a word in the URL
SELECT count(*) FROM hits WHERE url LIKE '%findit%';

-- W19: phrases that led there
SELECT phrase, min(url), min(title), count(*) AS n, count(DISTINCT user_id) FROM hits
WHERE title LIKE '%Findit%' AND url NOT LIKE '%.findit.%' AND phrase <> ''
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W20: the first whole rows that match
SELECT * FROM hits WHERE url LIKE '%findit%' ORDER BY ts, view_id LIMIT 10;

-- W21: the first whole rows
SELECT * FROM hits ORDER BY ts, view_id LIMIT 10;

-- W22: the first phrases in time
SELECT phrase FROM hits WHERE phrase <> '' ORDER BY ts, phrase LIMIT 10;

-- W23: the first phrases in the alphabet
SELECT phrase FROM hits WHERE phrase <> '' ORDER BY phrase LIMIT 10;

-- W24: long URLs by site
SELECT site, avg(length(url)) AS size, count(*) FROM hits WHERE url <> ''
GROUP BY 1 HAVING count(*) > 100 ORDER BY size DESC, 1 LIMIT 25;

-- W25: referring hosts
SELECT regexp_replace(referrer, '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS host,
  avg(length(referrer)), count(*) AS n, min(referrer)
FROM hits WHERE referrer <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 25;

-- W26: many sums of one column
SELECT sum(width),
  sum(width + 1), sum(width + 2), sum(width + 3), sum(width + 4), sum(width + 5),
  sum(width + 6), sum(width + 7), sum(width + 8), sum(width + 9), sum(width + 10),
  sum(width + 11), sum(width + 12), sum(width + 13), sum(width + 14), sum(width + 15),
  sum(width + 16), sum(width + 17), sum(width + 18), sum(width + 19), sum(width + 20),
  sum(width + 21), sum(width + 22), sum(width + 23), sum(width + 24), sum(width + 25),
  sum(width + 26), sum(width + 27), sum(width + 28), sum(width + 29), sum(width + 30),
  sum(width + 31), sum(width + 32), sum(width + 33), sum(width + 34), sum(width + 35),
  sum(width + 36), sum(width + 37), sum(width + 38), sum(width + 39), sum(width + 40),
  sum(width + 41), sum(width + 42), sum(width + 43), sum(width + 44), sum(width + 45),
  sum(width + 46), sum(width + 47), sum(width + 48), sum(width + 49), sum(width + 50),
  sum(width + 51), sum(width + 52), sum(width + 53), sum(width + 54), sum(width + 55),
  sum(width + 56), sum(width + 57), sum(width + 58), sum(width + 59), sum(width + 60),
  sum(width + 61), sum(width + 62), sum(width + 63), sum(width + 64), sum(width + 65),
  sum(width + 66), sum(width + 67), sum(width + 68), sum(width + 69), sum(width + 70),
  sum(width + 71), sum(width + 72), sum(width + 73), sum(width + 74), sum(width + 75),
  sum(width + 76), sum(width + 77), sum(width + 78), sum(width + 79), sum(width + 80),
  sum(width + 81), sum(width + 82), sum(width + 83), sum(width + 84), sum(width + 85),
  sum(width + 86), sum(width + 87), sum(width + 88), sum(width + 89)
FROM hits;

-- W27: engines and addresses
SELECT engine, ip, count(*) AS n, sum(is_refresh), avg(width) FROM hits WHERE phrase <> ''
GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;

-- W28: a group for each row
SELECT view_id, ip, count(*) AS n, sum(is_refresh), avg(width) FROM hits
GROUP BY 1, 2 ORDER BY n DESC, 1 LIMIT 10;

-- W29: top URLs
SELECT url, count(*) AS n FROM hits GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W30: top URLs, with a constant key
SELECT 1, url, count(*) AS n FROM hits GROUP BY 1, 2 ORDER BY n DESC, 2 LIMIT 10;

-- W31: keys that one key determines
SELECT ip, ip - 1, ip - 2, ip - 3, count(*) AS n FROM hits
GROUP BY 1, 2, 3, 4 ORDER BY n DESC, 1 LIMIT 10;

-- W32: one site's titles
SELECT title, count(*) AS n FROM hits
WHERE site = 0 AND day BETWEEN DATE '2026-07-01' AND DATE '2026-07-31' AND is_refresh = 0 AND title <> ''
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W33: one site's paths, a later page
SELECT engine, CASE WHEN engine = 0 AND campaign = 0 THEN referrer ELSE '' END, url, count(*) AS n
FROM hits WHERE site = 0 AND day BETWEEN DATE '2026-07-01' AND DATE '2026-07-31' AND is_refresh = 0
GROUP BY 1, 2, 3 ORDER BY n DESC, 1, 2, 3 LIMIT 10 OFFSET 1000;

-- W34: one site's minutes
SELECT date_trunc('minute', ts), count(*) FROM hits
WHERE site = 0 AND day BETWEEN DATE '2026-07-14' AND DATE '2026-07-15' AND is_refresh = 0
GROUP BY 1 ORDER BY 1 LIMIT 10 OFFSET 100;

-- W35: users by phone and width
SELECT width, phone, count(DISTINCT user_id) AS n FROM hits WHERE phone <> ''
GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;

-- W36: engines and phrases
SELECT engine, phrase, count(*) AS n FROM hits WHERE phrase <> ''
GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;

-- W37: phrases that led to a URL
SELECT phrase, min(url), count(*) AS n FROM hits WHERE url LIKE '%findit%' AND phrase <> ''
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W38: a group for each search
SELECT view_id, ip, count(*) AS n, sum(is_refresh), avg(width) FROM hits WHERE phrase <> ''
GROUP BY 1, 2 ORDER BY n DESC, 1 LIMIT 10;

-- W39: one site's URLs
SELECT url, count(*) AS n FROM hits
WHERE site = 0 AND day BETWEEN DATE '2026-07-01' AND DATE '2026-07-31' AND is_refresh = 0 AND url <> ''
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;

-- W40: the URLs of one site's campaigns, a later page
SELECT url, count(*) AS n FROM hits
WHERE site = 0 AND day BETWEEN DATE '2026-07-01' AND DATE '2026-07-31' AND is_refresh = 0 AND campaign <> 0
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10 OFFSET 1000;

-- W41: the days of one region's users
SELECT user_id, day, count(*) AS n FROM hits
WHERE site = 0 AND day BETWEEN DATE '2026-07-01' AND DATE '2026-07-31' AND is_refresh = 0
  AND engine IN (0, 6) AND region = 0
GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10 OFFSET 100;
