package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const backfillHeading = `
| Backfill | Records | Seconds | CPU seconds | Peak MiB | Peak keys of open windows | Records left out | Wrong minutes | Wrong hours |
|---|--:|--:|--:|--:|--:|--:|--:|--:|
`

type backfillResult struct {
	history
	took                time.Duration
	peakMiB, cpuSeconds float64
	openKeys            int
	minutes, hours      errata
}

func (b backfillResult) row(contender string) string {
	openKeys := ""
	if b.openKeys > 0 {
		openKeys = fmt.Sprint(b.openKeys)
	}
	return fmt.Sprintf("| %s | %d | %.0f | %.0f | %.0f | %s | %d (%.1f%%) | %s | %s |\n", contender, b.history, b.took.Seconds(), b.cpuSeconds, b.peakMiB,
		openKeys, b.minutes.dropped, 100*float64(b.minutes.dropped)/float64(b.minutes.records), b.minutes, b.hours)
}

// backfill runs a tenth of the history and then all of it, so that growth shows as a ratio.
func backfill(r *rig) error {
	short, err := r.backfillInIchido(history(*records / 10))
	if err != nil {
		return err
	}
	long, err := r.backfillInIchido(history(*records))
	if err != nil {
		return err
	}
	fmt.Print(backfillHeading, short.row("Ichido"), long.row("Ichido"))
	fmt.Printf("\nTen times the records took %.2f times the memory, and %.2f times the open windows.\n",
		long.peakMiB/short.peakMiB, float64(long.openKeys)/float64(short.openKeys))
	if short.minutes.wrong+short.hours.wrong+long.minutes.wrong+long.hours.wrong > 0 {
		return errors.New("some totals are wrong")
	}
	return nil
}

func (r *rig) backfillInIchido(h history) (result backfillResult, err error) {
	run := r.newRun()
	if err := r.preload(h, dealtRound); err != nil {
		return result, err
	}
	host, err := r.startHost(run, "")
	if err != nil {
		return result, err
	}
	defer host.Kill()
	groups, err := r.deploy(host,
		reKeySpec(h.topic(dealtRound), run+"-by-merchant"),
		windowSpec("window-totals", run+"-by-merchant", run+"-minutes", time.Minute, grace),
		windowSpec("roll-up", run+"-minutes", run+"-hours", time.Hour, 0))
	if err != nil {
		return result, err
	}
	if result, err = r.awaitBackfill(h, run, groups, host.Process, false); err != nil {
		return result, err
	}
	changelogs, err := r.kafka.Topics(groups[1] + ".changelog")
	changelogs = slices.DeleteFunc(changelogs, func(topic string) bool { return strings.HasSuffix(topic, ".routed") })
	if err != nil || len(changelogs) != 1 {
		return result, errors.Join(err, fmt.Errorf("the minutes have the changelogs %q", changelogs))
	}
	result.openKeys, err = r.peakKeys(changelogs[0])
	return result, err
}

// peakKeys replays a changelog, and adds up the most keys that each partition held at once.
func (r *rig) peakKeys(changelog string) (sum int, err error) {
	var live [partitions]map[string]bool
	var peak [partitions]int
	err = r.kafka.EachCommitted(changelog, func(record *kgo.Record) {
		at := record.Partition
		if live[at] == nil {
			live[at] = map[string]bool{}
		}
		if live[at][string(record.Key)] = true; record.Value == nil {
			delete(live[at], string(record.Key))
		}
		peak[at] = max(peak[at], len(live[at]))
	})
	for _, keys := range peak {
		sum += keys
	}
	return sum, err
}

// caughtUp allows for the transaction markers at the partitions' ends.
func (r *rig) caughtUp(groups []string) bool {
	lags, err := r.kafka.Admin.Lag(context.Background(), groups...)
	for _, group := range lags {
		if len(group.Lag) == 0 || group.Lag.Total() > 100 {
			return false
		}
	}
	return errors.Join(err, lags.Error()) == nil
}

// awaitBackfill waits until the groups have read everything, and none has moved for a
// while. Then it stops the process, and judges its windows.
func (r *rig) awaitBackfill(h history, run string, groups []string, process *harness.Process, hourUpdates bool) (result backfillResult, err error) {
	const settled = 15 * time.Second
	log.Printf("backfilling %d orders in %s", h, filepath.Base(process.Path))
	result.history = h
	began, moved, progress := time.Now(), time.Now(), int64(0)
	for read := int64(0); read < int64(h) || time.Since(moved) < settled || !r.caughtUp(groups); time.Sleep(500 * time.Millisecond) {
		if !process.Running() || time.Since(moved) > harness.Patience {
			return result, fmt.Errorf("it stopped at %d records:\n%s", read, process.LogTail(20))
		}
		now := int64(0)
		for _, group := range r.kafka.Admin.FetchManyOffsets(context.Background(), groups...) {
			for _, offset := range group.Fetched.Sorted() {
				now += offset.At
			}
		}
		if now > progress {
			moved, progress = time.Now(), now
			if result.cpuSeconds, err = process.CPUSeconds(); err != nil {
				return result, err
			}
		}
		read, _ = r.committed(groups[0], h.topic(dealtRound)) // the group may not exist yet
	}
	result.took = moved.Sub(began)
	peak, err := process.MemoryMiB("VmHWM")
	if result.peakMiB = float64(peak); err != nil {
		return result, err
	}
	if _, err := process.Terminate(harness.Patience); err != nil {
		return result, err
	}
	if result.minutes, err = r.judge(h, run+"-minutes", time.Minute, false); err != nil {
		return result, err
	}
	result.hours, err = r.judge(h, run+"-hours", time.Hour, hourUpdates)
	return result, err
}
