CREATE TABLE bid (auction BIGINT, price BIGINT) {{template "source" .Input "bid"}};
CREATE TABLE output (auction BIGINT, price BIGINT) {{template "sink" .}};

INSERT INTO output SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;
