"""What samples/payments must give, worked out in SQL.

Usage: payments.py MAX_IN_TEN_MINUTES

The input is a JSON object with the values in each source topic. The output is one with the values
that each of the pipeline's topics must hold; for the totals, each day's last.
"""

import json
import sqlite3
import sys
from datetime import datetime, time, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo

RESULTS = """
CREATE TABLE payments AS
SELECT a.*, zone, CASE currency WHEN 'USD' THEN 1000000 ELSE (
    SELECT rate FROM rates r
    WHERE r.currency = a.currency AND ms(r.at) BETWEEN ms(a.at) - 4 * 86400000 AND ms(a.at)
    ORDER BY r.at DESC LIMIT 1
) END AS rate, ms(at) AS ms
FROM (SELECT DISTINCT * FROM authorisations) a JOIN merchants USING (merchant);

CREATE TABLE screened AS
SELECT *, CASE
    WHEN count(*) OVER earlier >= max_in_ten_minutes() THEN 'velocity'
    WHEN rate IS NULL THEN 'no-rate'
END AS reason
FROM payments
WINDOW earlier AS (PARTITION BY card ORDER BY ms RANGE BETWEEN 599999 PRECEDING AND 1 PRECEDING);

CREATE VIEW priced AS SELECT id, card, merchant, currency, amount, zone, rate FROM payments;
CREATE VIEW approved AS SELECT priced.* FROM priced JOIN screened USING (id) WHERE reason IS NULL;
CREATE VIEW held AS
SELECT priced.*, reason FROM priced JOIN screened USING (id) WHERE reason IS NOT NULL;

CREATE TABLE matched AS
SELECT payment, s.id AS settlement, merchant, zone, ms AS authorised_ms,
    (s.amount * rate + 500000) / 1000000 AS usd_cents
FROM screened p JOIN (SELECT DISTINCT * FROM settlements) s ON s.payment = p.id
WHERE reason IS NULL AND ms(s.at) BETWEEN ms AND ms + 3 * 86400000;

CREATE VIEW orphans AS
SELECT 'unsettled' AS kind, id, amount FROM approved WHERE id NOT IN (SELECT payment FROM matched)
UNION
SELECT 'unauthorised', id, amount FROM settlements WHERE id NOT IN (SELECT settlement FROM matched);

CREATE VIEW "daily-totals" AS
SELECT merchant, midnight(authorised_ms, zone, 0) AS start, midnight(authorised_ms, zone, 1) AS end,
    count(*) AS count, sum(usd_cents) AS usd_cents
FROM matched GROUP BY 1, 2, 3;
"""
TOPICS = ["priced", "approved", "held", "matched", "orphans", "daily-totals"]


@cache
def ms(text):
    return int(datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp()) * 1000


def midnight(at_ms, zone, days_later):
    day = datetime.fromtimestamp(at_ms // 1000, ZoneInfo(zone)).date() + timedelta(days_later)
    start = datetime.combine(day, time(), ZoneInfo(zone))
    return start.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000Z")


database = sqlite3.connect(":memory:")
database.row_factory = sqlite3.Row
database.create_function("ms", 1, ms, deterministic=True)
database.create_function("midnight", 3, midnight, deterministic=True)
database.create_function("max_in_ten_minutes", 0, lambda: int(sys.argv[1]))
for table, rows in json.load(sys.stdin).items():
    columns = list(rows[0])
    database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
    database.executemany(f"INSERT INTO {table} VALUES (:{', :'.join(columns)})", rows)
database.executescript(RESULTS)
results = {topic: list(map(dict, database.execute(f'SELECT * FROM "{topic}"'))) for topic in TOPICS}
json.dump(results, sys.stdout)
