package upgrade

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// The release commits no watermark, so a reader cannot know how far its partition has come.
func TestWriterOnTheReleaseHoldsTime(t *testing.T) {
	c := newCluster(t)
	old := c.startReleased()
	writer := c.puppet("t", 2, nil)
	c.done(c.api.Put("t", writer))
	reader := c.puppet("reader", 2, map[string]string{"OBEY": "no"})
	reader.Inputs, reader.State = writer.Outputs, true
	c.done(c.api.Put("reader", reader))
	upgraded := c.startReleased()
	c.stop(upgraded)
	c.start(upgraded, current)
	cluster, err := c.api.Cluster()
	c.ok(err)
	for _, name := range []string{"t", "reader"} {
		c.done(c.api.WaitFor(name, "to run on both hosts", func(t harness.Transform) bool {
			return t.Status.State == "running" && t.Status.Partitions[0].Host != t.Status.Partitions[1].Host
		}))
	}

	at := time.Now().Add(-time.Hour)
	for partition := range int32(2) {
		for target := range 2 {
			script := fmt.Append(nil, "!emit partition=", target)
			c.ok(c.kafka.Produce(&kgo.Record{Topic: writer.Inputs[0], Partition: partition, Timestamp: at, Value: script}))
		}
	}
	c.settle("t", writer)
	c.until("the reader's outputs", func() error { return harness.Unless(len(c.read(reader.Outputs[0])) == 4) })
	const longerThanIdleness = 8 * time.Second
	moved := func(t harness.Transform) (count int) {
		for _, p := range t.Status.Partitions {
			if p.Host == cluster.Host && p.EventTime != nil && *p.EventTime >= at.UnixMilli() {
				count++
			}
		}
		return count
	}
	began := time.Now()
	held, err := c.api.WaitFor("reader", "to be watched", func(t harness.Transform) bool {
		return moved(t) > 0 || time.Since(began) > longerThanIdleness
	})
	c.ok(err)
	c.same("the partitions whose time moved", moved(held), 0)

	c.stop(old)
	c.done(c.api.WaitFor("reader", "to follow its writer", func(t harness.Transform) bool { return moved(t) == 2 }))
}
