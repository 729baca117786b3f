package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const (
	liveTick    = 20 * time.Millisecond
	ordersATick = 3 * partitions
	liveGrace   = time.Second
	// disorder is the default of `out_of_order_seconds`.
	disorder = 5 * time.Second

	liveHeading = "\n| Live windows | Hosts | Results | Median delay, s | Worst, s | Goal, s |\n|---|--:|--:|--:|--:|--:|\n"
)

// liveCase is a row of the report: the stages that it adds, of which the last one's windows are timed.
type liveCase struct {
	title      string
	size, goal time.Duration
	routed     bool
	specs      []harness.Spec
}

func (c liveCase) output() string { return c.specs[len(c.specs)-1].Outputs[0] }

// liveTopic has the run's orders, keyed by shop.
func liveTopic(run string, p placement) string { return fmt.Sprint(run, "-orders-", p) }

var livePlacements = []placement{byMurmur2, byCRC32}

func onSource(run string, p placement) liveCase {
	c := liveCase{title: "Direct", size: time.Second, goal: time.Second, routed: p == byCRC32}
	if c.routed {
		c.title = "Routed"
	}
	c.specs = []harness.Spec{windowSpec("window-totals", liveTopic(run, p), fmt.Sprint(run, "-on-", p), c.size, liveGrace)}
	return c
}

// live times windows after one, two and three stages.
func live(r *rig) error {
	const goalPerStage = 3 * time.Second
	run := r.newRun()
	rows, err := r.timeLiveWindows(run, 1, 4**window, onSource(run, byMurmur2),
		liveCase{title: "After a re-key", size: time.Second, goal: 2 * goalPerStage, specs: []harness.Spec{
			reKeySpec(liveTopic(run, byMurmur2), run+"-by-merchant"),
			windowSpec("window-totals", run+"-by-merchant", run+"-windows", time.Second, liveGrace),
		}},
		liveCase{title: "Rolled up", size: 2 * time.Second, goal: 3 * goalPerStage, specs: []harness.Spec{
			windowSpec("roll-up", run+"-windows", run+"-rolled-up", 2*time.Second, 0),
		}})
	if err == nil {
		fmt.Print(liveHeading, rows)
	}
	return err
}

// timeLiveWindows measures from a window's end, grace and disorder until a read_committed reader has its result.
func (r *rig) timeLiveWindows(run string, hosts int, length time.Duration, cases ...liveCase) (rows string, err error) {
	for _, p := range livePlacements {
		if err := r.kafka.CreateTopic(liveTopic(run, p), partitions); err != nil {
			return "", err
		}
	}
	var host *harness.Host
	for range hosts {
		if host, err = r.startHost(run, ""); err != nil {
			return "", err
		}
		defer host.Kill()
	}
	var outputs []string
	for _, c := range cases {
		if _, err := r.deploy(host, c.specs...); err != nil {
			return "", err
		}
		outputs = append(outputs, c.output())
	}

	log.Printf("sending live orders to %d hosts", hosts)
	stopSending := r.sendLive(run)
	var closed map[string][]closedWindow
	if err = r.awaitShared(host, hosts, cases); err == nil {
		closed, err = r.readWindows(outputs, length)
	}
	sent, sendErr := stopSending()
	if err = errors.Join(err, sendErr); err != nil {
		return "", err
	}
	for _, c := range cases {
		delays, err := closingDelays(closed[c.output()], sent, c.size)
		if err != nil {
			return "", fmt.Errorf("%s: %w", c.output(), err)
		}
		rows += fmt.Sprintf("| %s | %d | %d | %.2f | %.2f | %.0f |\n", c.title, hosts, len(delays),
			delays[len(delays)/2].Seconds(), delays[len(delays)-1].Seconds(), c.goal.Seconds())
	}
	return rows, nil
}

// awaitShared waits until every host has a part of each case, which is routed as it should be and has closed a window.
func (r *rig) awaitShared(host *harness.Host, hosts int, cases []liveCase) error {
	for _, c := range cases {
		_, err := host.API.WaitFor(c.output(), fmt.Sprintf("to emit on %d hosts, with routed %t", hosts, c.routed), func(t harness.Transform) bool {
			owners, err := r.kafka.Owners(t)
			return err == nil && len(owners) == hosts && t.Status.Routed == c.routed && t.Status.RecordsOut > 0
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sendLive writes each order to both topics until it is stopped, and then gives each one's time.
func (r *rig) sendLive(run string) (stop func() ([]time.Time, error)) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	var sent []time.Time
	go func() {
		var err error
		for ticks := time.Tick(liveTick); err == nil && ctx.Err() == nil; {
			at := <-ticks
			var orders []*kgo.Record
			for range ordersATick {
				order := len(sent)
				sent = append(sent, at)
				shop := []byte(merchantOf(customerOf(order)))
				for _, p := range livePlacements {
					orders = append(orders, &kgo.Record{
						Topic: liveTopic(run, p), Partition: p.partition(order, shop), Timestamp: at, Key: shop, Value: orderValue(order),
					})
				}
			}
			err = r.kafka.Produce(orders...)
		}
		ended <- err
	}()
	return func() ([]time.Time, error) {
		cancel()
		err := <-ended
		return sent, err
	}
}

type closedWindow struct {
	windowResult
	// delay runs from when the window was due.
	delay time.Duration
	// timed is false for one that fell due before the reader had settled.
	timed bool
}

// readWindows follows topics from their start, and times the windows of so long.
func (r *rig) readWindows(topics []string, length time.Duration) (map[string][]closedWindow, error) {
	reader, err := r.kafka.New(kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	settled := time.Now().Add(time.Second)
	ctx, cancel := context.WithDeadline(context.Background(), settled.Add(length))
	defer cancel()
	closed := map[string][]closedWindow{}
	for {
		fetches := reader.PollFetches(ctx)
		if ctx.Err() != nil {
			return closed, nil
		}
		arrived, err := time.Now(), fetches.Err()
		for record := range fetches.RecordsAll() {
			var result windowResult
			err = errors.Join(err, json.Unmarshal(record.Value, &result))
			due := time.UnixMilli(result.End).Add(liveGrace + disorder)
			closed[record.Topic] = append(closed[record.Topic], closedWindow{result, arrived.Sub(due), due.After(settled)})
		}
		if err != nil {
			return nil, err
		}
	}
}

// closingDelays gives them in order, if each result is right and none is missing before the last two windows.
func closingDelays(closed []closedWindow, sent []time.Time, size time.Duration) (delays []time.Duration, err error) {
	unseen := map[windowKey]windowSums{}
	for order, at := range sent {
		key := windowKey{merchantOf(customerOf(order)), at.Truncate(size).UnixMilli()}
		unseen[key] = windowSums{unseen[key].count + 1, unseen[key].total + int64(amountOf(order))}
	}
	var newest int64
	for _, w := range closed {
		key := windowKey{w.Group, w.Start}
		if want := unseen[key]; want != (windowSums{w.Count, w.Total}) {
			return nil, fmt.Errorf("%+v came where %+v was due", w.windowResult, want)
		}
		if w.delay < 0 {
			return nil, fmt.Errorf("%+v came %s before it was due", w.windowResult, -w.delay)
		}
		delete(unseen, key)
		newest = max(newest, w.Start)
		if w.timed {
			delays = append(delays, w.delay)
		}
	}
	for key := range unseen {
		if key.start < newest-size.Milliseconds() {
			return nil, fmt.Errorf("the window %v is missing", key)
		}
	}
	if len(delays) == 0 {
		return nil, errors.New("no window closed")
	}
	slices.Sort(delays)
	return delays, nil
}
