CREATE TABLE person (id BIGINT, name STRING, city STRING, state STRING) {{template "source" .Input "person"}};
CREATE TABLE auction (id BIGINT, seller BIGINT, category BIGINT) {{template "source" .Input "auction"}};
CREATE TABLE output (name STRING, city STRING, state STRING, id BIGINT) {{template "sink" .}};

INSERT INTO output
SELECT name, city, state, auction.id
FROM auction JOIN person ON auction.seller = person.id
WHERE category = 10 AND state IN ('or', 'id', 'ca');
