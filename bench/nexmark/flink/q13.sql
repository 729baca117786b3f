CREATE TABLE bid (auction BIGINT, bidder BIGINT, price BIGINT, date_time BIGINT) {{template "source" .Input "bid"}};
CREATE TABLE output (auction BIGINT, bidder BIGINT, price BIGINT, date_time BIGINT, `value` STRING) {{template "sink" .}};

INSERT INTO output
SELECT auction, bidder, price, date_time, side.`value`
FROM bid, LATERAL TABLE(side_input(MOD(auction, 10000))) AS side (`value`);
