// Command postgres runs samples/postgres: PostgreSQL, Debezium on Kafka Connect, Ichido and a sink,
// while rows change. With --check it kills each of the last three, and compares the two ends.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	check := flag.Bool("check", false, "inject faults, and compare the sink's tables with the source")
	flag.Parse()
	if err := run(*check); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(check bool) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	f, err := newFlow()
	if err != nil {
		return err
	}
	defer f.stop()
	if err = f.start(); err == nil && check {
		err = f.check()
	} else if err == nil {
		err = f.show(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nthe logs are in %s", err, f.dir)
	}
	f.stop()
	return os.RemoveAll(f.dir)
}

func (f *flow) show(ctx context.Context) error {
	fmt.Printf(`
  PostgreSQL ─ Debezium ┬ unwrap ─ mask ┬─────────────── customers ───┐
                        ├ unwrap ───── join ┬─────────── orders ──────┼ sink ─ PostgreSQL
                        │                   └ deltas ─ running-totals ┤
                        └ unwrap ─────────────────────── notes ───────┘

Console:    %s
Dashboard:  psql %s -c 'TABLE dashboard.totals'
Rows change every second. Press Ctrl-C to stop.
`, f.host.URL, f.databaseURL)
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := f.changeRows(); err != nil {
				return err
			}
		}
	}
}
