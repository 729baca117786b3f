package upgrade

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const (
	keyCount = 40
	// byMurmur2 is for writeEachKey.
	byMurmur2 = 0
)

// writeEachKey places keys as Java's client does, or else by their CRC-32 over so many partitions, as librdkafka does.
func (c *cluster) writeEachKey(topic string, crcPartitions uint32) {
	c.Helper()
	var records []*kgo.Record
	for i := range keyCount {
		record := &kgo.Record{Topic: topic, Partition: harness.AnyPartition, Key: fmt.Append(nil, "key", i), Value: []byte("sale")}
		if crcPartitions != byMurmur2 {
			record.Partition = int32(crc32.ChecksumIEEE(record.Key) % crcPartitions)
		}
		records = append(records, record)
	}
	c.ok(c.kafka.Produce(records...))
}

// wantCounts requires that a counter has one entry for each key, with this count, once it has settled.
func (c *cluster) wantCounts(name string, spec harness.Spec, count int) {
	c.Helper()
	c.settle(name, spec)
	c.until(fmt.Sprint("each key to count ", count), func() error {
		state, err := c.api.State(name, url.Values{"prefix": {""}})
		if err != nil {
			return err
		}
		right := map[string]bool{}
		for _, entry := range state.Entries {
			if string(entry.Value) == fmt.Sprint(count) {
				right[string(entry.Key)] = true
			}
		}
		if len(right) != keyCount || len(state.Entries) != keyCount {
			return fmt.Errorf("%d of %d entries do", len(right), len(state.Entries))
		}
		return nil
	})
}

func (c *cluster) wantKeyBy(name string, spec harness.Spec, want string, routed bool) {
	c.Helper()
	c.done(c.api.WaitFor(name, fmt.Sprintf("to go by %s, with routed %t", want, routed), func(t harness.Transform) bool {
		return t.Status.KeyBy[spec.Inputs[0]] == want && t.Status.Routed == routed
	}))
}

// deployCounter has the release count one record for each key of the first input.
func (c *cluster) deployCounter(crcPartitions uint32, inputs ...string) harness.Spec {
	c.Helper()
	spec := c.stage("t", "counter", nil, inputs...)
	c.writeEachKey(inputs[0], crcPartitions)
	c.done(c.api.Put("t", spec))
	c.wantCounts("t", spec, 1)
	return spec
}

// Routing by key would leave most of these counts in the wrong task.
func TestOldStateStaysWithItsPartitionsThroughADeploy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, lastRelease)
	host := c.startReleased()
	spec := c.deployCounter(4, c.topic("in", 4))
	c.upgrade(host)
	c.writeEachKey(spec.Inputs[0], 4)
	c.wantCounts("t", spec, 2)

	spec.Config = map[string]string{"EDITION": "2"}
	deployed, err := c.api.Put("t", spec)
	c.ok(err)
	c.same("the revision", deployed.Revision, 2)
	c.writeEachKey(spec.Inputs[0], 4)
	c.wantCounts("t", spec, 3)
	c.wantKeyBy("t", spec, "partition", false)
}

func TestOldStateHaltsWhereKeysPartAndTheRemedyCountsRight(t *testing.T) {
	t.Parallel()
	// Each writes three records for every key, with the upgrade somewhere among its steps.
	for name, partKeys := range map[string]func(c *cluster, upgrade func()) harness.Spec{
		"an input grows": func(c *cluster, upgrade func()) harness.Spec {
			spec := c.deployCounter(byMurmur2, c.topic("in", 4))
			upgrade()
			c.writeEachKey(spec.Inputs[0], byMurmur2)
			c.ok(c.kafka.GrowTopic(spec.Inputs[0], 6))
			c.writeEachKey(spec.Inputs[0], byMurmur2)
			return spec
		},
		"its inputs hashed differently before the upgrade": func(c *cluster, upgrade func()) harness.Spec {
			spec := c.deployCounter(byMurmur2, c.topic("in", 4), c.topic("other", 4))
			c.writeEachKey(spec.Inputs[0], byMurmur2)
			c.writeEachKey(spec.Inputs[1], 4)
			c.settle("t", spec)
			upgrade()
			return spec
		},
		"its inputs hash differently": func(c *cluster, upgrade func()) harness.Spec {
			spec := c.deployCounter(byMurmur2, c.topic("in", 4), c.topic("other", 4))
			upgrade()
			c.writeEachKey(spec.Inputs[0], byMurmur2)
			c.writeEachKey(spec.Inputs[1], 4)
			return spec
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, lastRelease)
			host := c.startReleased()
			spec := partKeys(c, func() { c.upgrade(host) })
			remedy := c.waitHalt("t", "partitions-changed").Remedy
			for _, word := range []string{"reprocess", "earliest"} {
				c.same(fmt.Sprintf("%q has %q", remedy, word), strings.Contains(remedy, word), true)
			}

			c.command(current, "deploy", "--name", "t", "--reprocess", "earliest", "--yes")
			c.wantKeyBy("t", spec, "key", true)
			c.wantCounts("t", spec, 3)
		})
	}
}

// command runs a binary's command line against the cluster.
func (c *cluster) command(binary string, args ...string) {
	c.Helper()
	result, err := harness.Command{Path: binary, Args: args, Env: []string{"ICHIDO_URL=" + c.api.URL}}.Run()
	c.ok(err)
	c.same(fmt.Sprint(args, result), result.Exit, 0)
}

func TestSnapshotsOfTheReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	c := newCluster(t, lastRelease)
	host, dir := c.startReleased(), t.TempDir()
	c.deployCounter(byMurmur2, c.topic("in", 4))
	sold, oldMinutes := c.sellAndTotal("minutes")
	for _, name := range []string{"t", "minutes"} {
		c.pause(name)
		c.command(c.released, "state", "export", name, "-o", filepath.Join(dir, name))
	}
	c.upgrade(host)
	deploy := func(from, name string, spec harness.Spec, flags ...string) {
		c.command(current, append([]string{
			"deploy", "--name", name, "--module", spec.Module, "--snapshot", filepath.Join(dir, from),
			"--input", spec.Inputs[0], "--output", spec.Outputs[0], "--create-topics",
		}, flags...)...)
	}

	t.Log("open windows go on from the snapshot's offsets, by partition")
	minutes := c.minutes("same", sold.topic)
	deploy("minutes", "same", minutes, "--set", "SUM=yen")
	c.ok(c.kafka.Produce(sold.next(100)...))
	c.closeWindows(sold)
	c.wantTotals(sold.totals(time.Minute, sale.shop), oldMinutes.Outputs[0], minutes.Outputs[0])
	c.wantKeyBy("same", minutes, "partition", false)

	t.Log("counts meet their keys in a topic with more partitions and another hash")
	wider := c.stage("wider", "counter", nil, c.topic("wider-in", 6))
	c.writeEachKey(wider.Inputs[0], 6)
	deploy("t", "wider", wider, "--start", "earliest")
	c.wantCounts("wider", wider, 2)
	c.wantKeyBy("wider", wider, "key", true)
}
