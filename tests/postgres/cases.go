package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// checkHardCases makes the changes that are easy to get wrong, and compares the two ends after each.
func (f *flow) checkHardCases() error {
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{"rows that differ only in one column of the key", f.shareAnID},
		{"an UPDATE that leaves long columns alone", f.leaveLongColumnsAlone},
		{"an INSERT that waits for a DELETE", f.insertBehindADelete},
		{"TRUNCATE, and its repeat after a crash", f.truncate},
	} {
		fmt.Println("Checking", step.what)
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

// commit runs each script as a transaction, and waits for the sink to match.
func (f *flow) commit(scripts ...string) error {
	for _, script := range scripts {
		if _, err := f.sql(script); err != nil {
			return err
		}
	}
	return f.waitUntilEqual()
}

func (f *flow) shareAnID() error {
	return f.commit(
		"INSERT INTO notes (tenant, id, body) SELECT t, n, t || '/' || n FROM generate_series(1, 3) t, generate_series(1, 500) n",
		"DELETE FROM notes WHERE tenant = 2 AND id < 10; UPDATE notes SET stars = NULL WHERE tenant = 3 AND id < 20",
		"UPDATE notes SET tenant = 4 WHERE tenant = 1 AND id = 500")
}

func (f *flow) leaveLongColumnsAlone() error {
	// Hashes do not compress, so PostgreSQL stores these values apart from the row.
	err := f.commit(`
INSERT INTO notes SELECT 5, 1, 1, string_agg(hash, ''), decode(string_agg(hash, ''), 'hex'), array_agg(hashtext(hash)), array_agg(hash::uuid)
FROM (SELECT md5(n::text) FROM generate_series(1, 2000) n) h (hash)`,
		"UPDATE notes SET stars = 2 WHERE tenant = 5",
		"UPDATE notes SET stars = 5, body = 'short' WHERE tenant = 5")
	changes, readErr := f.changes("notes")
	if err = errors.Join(err, readErr); err != nil {
		return err
	}
	if !slices.ContainsFunc(changes, func(c change) bool { return strings.Contains(c.after, "__debezium_unavailable_value") }) {
		return errors.New("no column was left out, so the check proved too little")
	}
	return nil
}

// waitFor is SQL that waits until another session is in that kind of wait.
func waitFor(event string) string {
	return fmt.Sprintf(`DO $$ BEGIN
  FOR attempt IN 1..600 LOOP
    PERFORM pg_stat_clear_snapshot();
    EXIT WHEN EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = '%s' AND pid <> pg_backend_pid());
    PERFORM pg_sleep(0.05);
  END LOOP;
END $$;`, event)
}

func (f *flow) insertBehindADelete() error {
	const row = " WHERE tenant = 1 AND id = 1;"
	deleted := make(chan error, 1)
	go func() {
		_, err := f.sql("UPDATE notes SET stars = 0" + row + waitFor("transactionid") + "DELETE FROM notes" + row)
		deleted <- err
	}()
	_, err := f.sql(waitFor("PgSleep") + "INSERT INTO notes (tenant, id, body) VALUES (1, 1, 'waited')")
	if err = errors.Join(err, <-deleted, f.waitUntilEqual()); err != nil {
		return err
	}
	changes, err := f.changes("notes")
	if err != nil {
		return err
	}
	deletedAt := map[string]int64{}
	for _, change := range changes {
		if change.Op == "d" {
			deletedAt[change.key] = change.Source.LSN
		} else if strings.Contains(change.after, "waited") && change.Source.LSN < deletedAt[change.key] {
			return nil
		}
	}
	return errors.New("the INSERT does not have the lower LSN, so the check proved too little")
}

func (f *flow) truncate() error {
	// Debezium stores its position ten seconds after it starts, so it repeats what it sends before then.
	restart := func() error {
		f.connect.Kill()
		return f.connect.Start()
	}
	if err := restart(); err != nil {
		return err
	}
	err := f.commit(`
INSERT INTO notes (tenant, id) VALUES (6, 1);
TRUNCATE notes, orders;
INSERT INTO notes (tenant, id, body) SELECT 1, n, 'after' FROM generate_series(1, 20) n;
INSERT INTO orders (customer_id, amount_cents) VALUES (1, 100);`)
	if err != nil {
		return err
	}
	if err = errors.Join(restart(), f.commit("INSERT INTO notes (tenant, id) SELECT 7, n FROM generate_series(1, 20) n")); err != nil {
		return err
	}
	changes, err := f.changes("notes")
	if err == nil && len(slices.DeleteFunc(changes, func(c change) bool { return c.Op != "t" })) < 2 {
		err = errors.New("the TRUNCATE was not repeated, so the check proved too little")
	}
	return err
}
