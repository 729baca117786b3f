package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// Customers up to 50 may order, and move between countries. Those above come and go.
const firstRows = `
INSERT INTO customers SELECT n, 'c' || n || '@example.com', (ARRAY['JP','DE','BR','NG','NZ'])[1 + n % 5] FROM generate_series(1, 50) n;
INSERT INTO orders (customer_id, amount_cents) SELECT 1 + n % 50, 100 * n FROM generate_series(1, 200) n;`

// changeRows makes a transaction of inserts, updates and deletes.
func (f *flow) changeRows() error {
	_, err := f.sql(fmt.Sprintf(`
SELECT setseed(%f);
INSERT INTO orders (customer_id, amount_cents) SELECT 1 + floor(random() * 50), floor(random() * 1e5) FROM generate_series(1, 20);
UPDATE orders SET amount_cents = amount_cents + 1, customer_id = 1 + floor(random() * 50) WHERE id IN (SELECT id FROM orders ORDER BY random() LIMIT 15);
DELETE FROM orders WHERE id IN (SELECT id FROM orders ORDER BY random() LIMIT 18);
UPDATE customers SET country = (ARRAY['JP','DE','BR','NG','NZ'])[1 + floor(random() * 5)] WHERE id <= 50 AND random() < 0.1;
DELETE FROM customers WHERE id > 50 AND random() < 0.3;
INSERT INTO customers VALUES (51 + floor(random() * 20), 'new@example.com', 'IS') ON CONFLICT (id) DO UPDATE SET country = 'FI';`, f.random.Float64()))
	return err
}

const differences = `
WITH source (name, line) AS (
  SELECT 'customers', (id, '***', country)::text FROM customers
  UNION ALL SELECT 'orders', (o.id, customer_id, amount_cents, country)::text FROM orders o JOIN customers c ON c.id = customer_id
  UNION ALL SELECT 'totals', (country, count(*), sum(amount_cents))::text FROM orders o JOIN customers c ON c.id = customer_id GROUP BY country
  UNION ALL SELECT 'notes', (tenant, id, stars, md5((body, scan, readers, links)::text))::text FROM notes
), sink (name, line) AS (
  SELECT 'customers', (id, email, country)::text FROM dashboard.customers
  UNION ALL SELECT 'orders', (id, customer_id, amount_cents, country)::text FROM dashboard.orders
  UNION ALL SELECT 'totals', ("group", count, total)::text FROM dashboard.totals
  UNION ALL SELECT 'notes', (tenant, id, stars, md5((body, scan, readers, links)::text))::text FROM dashboard.notes
)
(SELECT 'missing', * FROM (TABLE source EXCEPT ALL TABLE sink) m) UNION ALL (SELECT 'extra', * FROM (TABLE sink EXCEPT ALL TABLE source) e) LIMIT 10`

func (f *flow) waitUntilEqual() error {
	return harness.Wait(2*harness.Patience, "the sink's tables to match the source", func() error {
		for _, process := range []*harness.Process{f.host.Process, f.connect, f.sink} {
			if !process.Running() {
				return harness.GiveUp(fmt.Errorf("%s has ended:\n%s", process.LogPath, process.LogTail(15)))
			}
		}
		rows, err := f.sql(differences)
		if err == nil && rows != "" {
			err = errors.New(rows)
		}
		return err
	})
}

// change is one of Debezium's records, from inside Connect's envelope.
type change struct {
	Op     string
	Source struct{ LSN int64 }
	key    string
	after  string
}

// changes reads what Debezium has sent for a table, without its tombstones.
func (f *flow) changes(table string) ([]change, error) {
	records, err := f.read("shop.public." + table)
	var changes []change
	for _, record := range records {
		if record.Value == nil {
			continue
		}
		var envelope struct {
			Payload struct {
				change
				After json.RawMessage
			}
		}
		if err := json.Unmarshal(record.Value, &envelope); err != nil || envelope.Payload.Op == "" {
			return nil, errors.Join(err, errors.New("a change is not in Connect's envelope"))
		}
		found := envelope.Payload.change
		found.key, found.after = string(record.Key), string(envelope.Payload.After)
		changes = append(changes, found)
	}
	return changes, err
}

func (f *flow) read(topic string) ([]*kgo.Record, error) {
	client, err := harness.Connect(f.kafka.Bootstrap())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.ReadCommitted(topic)
}

// checkRepeats requires that Debezium has repeated changes to orders, and that each was passed on once.
func (f *flow) checkRepeats() error {
	changes, err := f.changes("orders")
	rows, rowsErr := f.read("order-rows")
	if err = errors.Join(err, rowsErr); err != nil {
		return err
	}
	distinct := map[change]bool{}
	for _, change := range changes {
		distinct[change] = true
	}
	fmt.Printf("The tables match. Debezium sent %d changes to orders, %d of them repeats; %d were passed on.\n", len(changes), len(changes)-len(distinct), len(rows))
	if len(changes) == len(distinct) || len(rows) != len(distinct) {
		return errors.New("either Debezium repeated nothing, so the check proved too little, or a repeat got through")
	}
	return nil
}

func (f *flow) check() error {
	rounds := func() (err error) {
		for range 25 {
			err = errors.Join(err, f.changeRows())
		}
		return err
	}
	// Until its first offsets are stored, Debezium would start again with a snapshot, and repeat no change.
	err := errors.Join(rounds(), harness.Wait(harness.Patience, "Debezium to store its position", func() error {
		stored, err := os.ReadFile(filepath.Join(f.dir, "connect.offsets"))
		return errors.Join(err, harness.Unless(strings.Contains(string(stored), "lsn_proc")))
	}))
	for _, victim := range []*harness.Process{f.connect, f.host.Process, f.sink, f.connect, f.sink, f.host.Process} {
		if err = errors.Join(err, rounds()); err != nil {
			return err
		}
		fmt.Println("Killing the", strings.TrimSuffix(filepath.Base(victim.LogPath), ".log"), "process")
		victim.Kill()
		if err = errors.Join(rounds(), victim.Start(), rounds(), f.waitUntilEqual()); err != nil {
			return err
		}
	}
	// A country that loses all its orders must leave the dashboard.
	_, err = f.sql("DELETE FROM orders WHERE customer_id IN (SELECT id FROM customers WHERE country = 'NZ')")
	if err = errors.Join(err, f.waitUntilEqual()); err != nil {
		return err
	}
	if err = f.checkRepeats(); err != nil {
		return err
	}
	return f.checkHardCases()
}
