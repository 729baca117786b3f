WITH hops (back) AS (VALUES (0), (2000), (4000), (6000), (8000)),
slices AS (SELECT auction, date_time / 2000 * 2000 AS slice, COUNT(*) AS num FROM windowed_bid GROUP BY auction, slice),
counts AS (SELECT auction, slice - back AS starttime, SUM(num) AS num FROM slices, hops GROUP BY auction, starttime),
ranked AS (SELECT *, RANK() OVER (PARTITION BY starttime ORDER BY num DESC) AS place FROM counts)
SELECT auction, num, starttime FROM ranked WHERE place = 1;
