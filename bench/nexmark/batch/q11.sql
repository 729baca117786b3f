WITH gaps AS (
  SELECT bidder, date_time, date_time - LAG(date_time) OVER (PARTITION BY bidder ORDER BY date_time) AS gap
  FROM windowed_bid
),
numbered AS (
  SELECT bidder, date_time, TOTAL(gap > 10000) OVER (PARTITION BY bidder ORDER BY date_time) AS session FROM gaps
)
SELECT bidder, COUNT(*) AS bid_count, MIN(date_time) AS starttime, MAX(date_time) + 10000 AS endtime
FROM numbered
GROUP BY bidder, session;
