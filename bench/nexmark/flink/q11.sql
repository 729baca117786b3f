CREATE TABLE bid (bidder BIGINT, {{template "time"}}) {{template "source" .Input "bid"}};
CREATE TABLE output (bidder BIGINT, bid_count BIGINT, starttime TIMESTAMP(3), endtime TIMESTAMP(3)) {{template "sink" .}};

INSERT INTO output
SELECT bidder, COUNT(*), SESSION_START(event_time, INTERVAL '10' SECOND), SESSION_END(event_time, INTERVAL '10' SECOND)
FROM bid
GROUP BY bidder, SESSION(event_time, INTERVAL '10' SECOND);
