CREATE TABLE bid (auction BIGINT, {{template "time"}}) {{template "source" .Input "bid"}};
CREATE TABLE output (auction BIGINT, num BIGINT, starttime TIMESTAMP(3)) {{template "sink" .}};

CREATE VIEW counts AS
SELECT auction, COUNT(*) AS num, window_start, window_end
FROM TABLE(HOP(TABLE bid, DESCRIPTOR(event_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
GROUP BY auction, window_start, window_end;

INSERT INTO output
SELECT auction, num, counts.window_start
FROM counts
JOIN (SELECT MAX(num) AS most, window_start, window_end FROM counts GROUP BY window_start, window_end) AS peaks
ON counts.window_start = peaks.window_start AND counts.window_end = peaks.window_end AND num >= most;
