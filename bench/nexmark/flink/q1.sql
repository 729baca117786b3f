CREATE TABLE bid (auction BIGINT, bidder BIGINT, price BIGINT, date_time BIGINT, extra STRING) {{template "source" .Input "bid"}};
CREATE TABLE output (auction BIGINT, bidder BIGINT, price DECIMAL(23, 3), date_time BIGINT, extra STRING) {{template "sink" .}};

INSERT INTO output SELECT auction, bidder, 0.908 * price, date_time, extra FROM bid;
