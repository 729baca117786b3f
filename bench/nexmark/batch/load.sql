-- Makes the tables from the generator's lines of JSON, which are in files named after their topics.
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
.separator "\t" "\n"

CREATE TEMP TABLE person_lines (event);
.import person.lines person_lines
CREATE TABLE person AS
SELECT event ->> 'id' AS id, event ->> 'name' AS name, event ->> 'city' AS city, event ->> 'state' AS state,
  event ->> 'date_time' AS date_time
FROM person_lines;

CREATE TEMP TABLE auction_lines (event);
.import auction.lines auction_lines
CREATE TABLE auction AS
SELECT event ->> 'id' AS id, event ->> 'seller' AS seller, event ->> 'category' AS category,
  event ->> 'date_time' AS date_time
FROM auction_lines;

CREATE TEMP TABLE bid_lines (event);
.import bid.lines bid_lines
CREATE TABLE bid AS
SELECT event ->> 'auction' AS auction, event ->> 'bidder' AS bidder, event ->> 'price' AS price,
  event ->> 'date_time' AS date_time, event ->> 'extra' AS extra
FROM bid_lines;

CREATE TABLE side_input (key INTEGER PRIMARY KEY, value TEXT);
.import side-input.lines side_input

-- The closing events have their topic's greatest time, and their own windows never close.
CREATE VIEW windowed_person AS SELECT * FROM person WHERE date_time < (SELECT MAX(date_time) FROM person);
CREATE VIEW windowed_bid AS SELECT * FROM bid WHERE date_time < (SELECT MAX(date_time) FROM bid);
