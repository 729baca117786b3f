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
	liveTick     = 20 * time.Millisecond
	ordersATick  = 3 * partitions
	liveGrace    = time.Second
	goalPerStage = 3 * time.Second
)

// live measures from a window's end and grace until a read_committed reader has its result.
func live(r *rig) error {
	run := r.newRun()
	input := run + "-orders"
	if err := r.kafka.CreateTopic(input, partitions); err != nil {
		return err
	}
	host, err := r.startHost(run, "")
	if err != nil {
		return err
	}
	defer host.Kill()
	direct := windowSpec("window-totals", input, run+"-direct", time.Second, liveGrace)
	direct.Config["GROUP_BY"] = "shop"
	specs := []harness.Spec{
		direct,
		reKeySpec(input, run+"-by-merchant"),
		windowSpec("window-totals", run+"-by-merchant", run+"-windows", time.Second, liveGrace),
		windowSpec("roll-up", run+"-windows", run+"-rolled-up", 2*time.Second, 0),
	}
	if _, err := r.deploy(host, specs...); err != nil {
		return err
	}
	for _, spec := range specs {
		if _, err := host.API.WaitState(spec.Outputs[0], "running"); err != nil {
			return err
		}
	}

	log.Print("sending live orders")
	byDepth := []string{run + "-direct", run + "-windows", run + "-rolled-up"}
	ctx, cancel := context.WithTimeout(context.Background(), 4**window)
	defer cancel()
	sent := make(chan error, 1)
	go func() { sent <- r.sendLive(ctx, input) }()
	delays, err := r.closingDelays(ctx, byDepth)
	cancel()
	if err = errors.Join(err, <-sent); err != nil {
		return err
	}
	fmt.Print("\n| Live windows | Stages | Results | Median delay, s | Worst, s | Goal, s |\n|---|--:|--:|--:|--:|--:|\n")
	for i, title := range []string{"On the source", "After a re-key", "Rolled up"} {
		sorted := slices.Sorted(slices.Values(delays[byDepth[i]]))
		if len(sorted) == 0 {
			return fmt.Errorf("no window closed in %s", byDepth[i])
		}
		fmt.Printf("| %s | %d | %d | %.2f | %.2f | %.0f |\n", title, i+1, len(sorted),
			sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds(), float64(i+1)*goalPerStage.Seconds())
	}
	for _, spec := range specs {
		if now, err := host.API.Transform(spec.Outputs[0]); err != nil || now.Status.Errors > 0 {
			return errors.Join(err, fmt.Errorf("%s skipped %d records", spec.Outputs[0], now.Status.Errors))
		}
	}
	return nil
}

func (r *rig) sendLive(ctx context.Context, topic string) error {
	order := 0
	for at := range time.Tick(liveTick) {
		var orders []*kgo.Record
		for ; len(orders) < ordersATick; order++ {
			orders = append(orders, orderRecord(topic, order, at))
		}
		if err := r.kafka.Produce(orders...); err != nil || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

func (r *rig) closingDelays(ctx context.Context, topics []string) (map[string][]time.Duration, error) {
	reader, err := r.kafka.New(kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	delays := map[string][]time.Duration{}
	for {
		fetches := reader.PollFetches(ctx)
		if ctx.Err() != nil {
			return delays, nil
		}
		arrived, err := time.Now(), fetches.Err()
		for record := range fetches.RecordsAll() {
			var result windowResult
			err = errors.Join(err, json.Unmarshal(record.Value, &result))
			delays[record.Topic] = append(delays[record.Topic], arrived.Sub(time.UnixMilli(result.End))-liveGrace)
		}
		if err != nil {
			return nil, err
		}
	}
}
