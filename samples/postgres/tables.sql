-- The source, which Debezium reads.
CREATE TABLE customers (id int PRIMARY KEY, email text NOT NULL, country text NOT NULL);
CREATE TABLE orders (
  id serial PRIMARY KEY,
  customer_id int NOT NULL REFERENCES customers,
  amount_cents bigint NOT NULL
);
CREATE TABLE notes (
  tenant int,
  id int,
  stars int DEFAULT 3,
  body text,
  scan bytea,
  readers int[],
  links uuid[],
  PRIMARY KEY (tenant, id)
);

-- What the sink writes, and a dashboard queries.
CREATE SCHEMA dashboard;
CREATE TABLE dashboard.customers (key text PRIMARY KEY, id int, email text, country text);
CREATE TABLE dashboard.orders (key text PRIMARY KEY, id int, customer_id int, amount_cents bigint, country text);
CREATE TABLE dashboard.totals (key text PRIMARY KEY, "group" text, count bigint, total bigint);
CREATE TABLE dashboard.notes (key text PRIMARY KEY, tenant int, id int, stars int, body text, scan bytea, readers int[], links text[]);
CREATE TABLE dashboard.offsets (topic text, partition int, next_offset bigint NOT NULL, PRIMARY KEY (topic, partition));
