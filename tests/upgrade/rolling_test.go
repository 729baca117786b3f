package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// feed writes keyed records and sales until the function that it returns is called. One record in fifty is bad.
func (c *cluster) feed(topic string, sold *sales) (finish func()) {
	const burst, most = 10, 300_000
	ctx, stop := context.WithCancel(c.Context())
	ended := make(chan error, 1)
	go func() {
		var err error
		for sent := 0; err == nil && ctx.Err() == nil && sent < most; time.Sleep(20 * time.Millisecond) {
			records := make([]*kgo.Record, burst)
			for i := range records {
				records[i] = &kgo.Record{Topic: topic, Partition: harness.AnyPartition, Key: fmt.Append(nil, "key", sent%37)}
				if sent++; sent%50 == 0 {
					records[i].Value = fmt.Append(nil, "bad", sent)
				}
			}
			err = c.kafka.Produce(append(records, sold.next(burst)...)...)
		}
		ended <- err
	}()
	return func() {
		stop()
		c.ok(<-ended)
	}
}

// waitBothWork waits until two hosts own partitions of "t", and every partition has moved on.
func (c *cluster) waitBothWork() {
	c.Helper()
	shared, err := c.api.WaitFor("t", "to run on two hosts", func(t harness.Transform) bool {
		owners := map[string]bool{}
		for _, p := range t.Status.Partitions {
			owners[p.Host] = true
		}
		return t.Status.State == "running" && len(owners) == 2
	})
	c.ok(err)
	ends, err := c.kafka.EndOffsets(shared.Spec.Inputs[0])
	c.ok(err)
	c.done(c.api.WaitFor("t", fmt.Sprint("to pass ", ends), func(t harness.Transform) bool {
		passed := 0
		for _, p := range t.Status.Partitions {
			if p.Offset != nil && *p.Offset > ends[p.Partition]+100 {
				passed++
			}
		}
		return passed == len(ends)
	}))
}

// waitMore waits until a topic has a record more than now.
func (c *cluster) waitMore(topic string) {
	c.Helper()
	before := len(c.read(topic))
	c.until("more records in "+topic, func() error { return harness.Unless(len(c.read(topic)) > before) })
}

func TestRollingUpgradeUnderLoad(t *testing.T) {
	c := newCluster(t, lastRelease)
	first, second := c.startReleased(), c.startReleased()
	spec := c.puppet("t", 4, map[string]string{"SCRIPT": "count", "FAIL_ON": "bad"})
	spec.State, spec.OnError = true, "dead-letter"
	spec.Secrets = map[string]harness.Secret{"SALT": {Env: "ICHIDO_SECRET_SALT"}}
	c.done(c.api.Put("t", spec))
	sold := c.newSales("sales", 4, 100*time.Millisecond)
	minutes, rolledUp := c.deployChain("chain", sold)
	finish := c.feed(spec.Inputs[0], sold)
	c.waitBothWork()
	c.waitMore(rolledUp.Outputs[0])

	t.Log("one host is upgraded")
	c.upgrade(first)
	c.waitBothWork()
	old, err := second.API.Cluster()
	c.ok(err)
	byTill := c.minutes("by-till", sold.topic)
	byTill.KeyBy, byTill.Time.Field = "/till", "/at"
	for name, newer := range map[string]harness.Spec{"by-till": byTill, "stateful": c.minutes("stateful", sold.topic)} {
		_, err := first.API.Put(name, newer)
		problem, _ := errors.AsType[*harness.Problem](err)
		if problem == nil || problem.Status != 409 || problem.Code != "host-too-old" || !strings.Contains(problem.Detail, old.Host) {
			t.Fatalf("%s got %v, want 409 host-too-old, naming %s", name, err, old.Host)
		}
	}

	t.Log("each host follows what the other writes")
	for i, writer := range []*harness.Host{first, second} {
		spec.Config["TAG"] = strconv.Itoa(i)
		c.done(writer.API.Put("t", spec))
		c.done(writer.API.Pause("t"))
		c.done(writer.API.Resume("t"))
		c.api = writer.API
		c.waitBothWork()
	}

	t.Log("it goes back, which is safe while no new feature is used, and forward again")
	for _, binary := range []string{c.released, current} {
		c.stop(first)
		c.start(first, binary)
		c.waitBothWork()
	}

	t.Log("the last old host dies, and comes back upgraded")
	c.start(second, current)
	c.waitBothWork()
	c.waitMore(rolledUp.Outputs[0])
	c.done(first.API.Put("by-till", byTill))
	c.waitMore(byTill.Outputs[0])
	c.waitBothWork()

	finish()
	c.settle("t", spec)
	c.wantExactCounts(spec)
	c.closeWindows(sold)
	c.wantTotals(sold.totals(time.Minute, sale.shop), minutes.Outputs[0])
	c.wantTotals(sold.totals(rollUpSize, sale.shop), rolledUp.Outputs[0])
	c.wantTotals(sold.totals(time.Minute, sale.till), byTill.Outputs[0])
}

// wantExactCounts requires a letter for each bad record, and each key's count for each of the rest.
func (c *cluster) wantExactCounts(spec harness.Spec) {
	inputs, outputs, bad, lettered := map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	for _, r := range c.read(spec.Inputs[0]) {
		if r.Value == nil {
			inputs[string(r.Key)]++
		} else {
			bad[string(r.Value)] = 1
		}
	}
	for _, r := range c.read(spec.Outputs[0]) {
		outputs[string(r.Key)]++
		c.same("the count of "+string(r.Key), string(r.Value), strconv.Itoa(outputs[string(r.Key)]))
	}
	for _, r := range c.read(spec.DeadLetterTopic) {
		lettered[string(r.Value)]++
	}
	c.same("the final counts", outputs, inputs)
	c.same("the letters", lettered, bad)
	c.Logf("%d records, of which %d were dead-lettered", len(c.read(spec.Inputs[0])), len(bad))
}
