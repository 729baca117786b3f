CREATE TABLE bid (auction BIGINT, bidder BIGINT, price BIGINT, date_time BIGINT, extra STRING, {{template "time"}}) {{template "source" .Input "bid"}};
CREATE TABLE output (auction BIGINT, bidder BIGINT, price BIGINT, date_time BIGINT, extra STRING) {{template "sink" .}};

-- Nexmark's usual form joins every bid with its window's highest price, and so shuffles and keeps them all.
CREATE VIEW peaks AS
SELECT highest_bids(auction, bidder, price, date_time, extra) AS bids
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(event_time), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;

INSERT INTO output
SELECT auction, bidder, price, date_time, extra
FROM peaks CROSS JOIN UNNEST(bids) AS highest (auction, bidder, price, date_time, extra);
