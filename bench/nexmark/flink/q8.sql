CREATE TABLE person (id BIGINT, name STRING, {{template "time"}}) {{template "source" .Input "person"}};
CREATE TABLE auction (seller BIGINT, {{template "time"}}) {{template "source" .Input "auction"}};
CREATE TABLE output (id BIGINT, name STRING, starttime TIMESTAMP(3)) {{template "sink" .}};

CREATE VIEW joined AS
SELECT id, name, window_start, window_end
FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(event_time), INTERVAL '10' SECOND))
GROUP BY id, name, window_start, window_end;

CREATE VIEW sold AS
SELECT seller, window_start, window_end
FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(event_time), INTERVAL '10' SECOND))
GROUP BY seller, window_start, window_end;

INSERT INTO output
SELECT id, name, joined.window_start
FROM joined JOIN sold
ON id = seller AND joined.window_start = sold.window_start AND joined.window_end = sold.window_end;
