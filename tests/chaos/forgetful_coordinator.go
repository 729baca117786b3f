package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

const (
	paddingTopic      = "padding"
	paddingPartitions = 200
	stockCommits      = 1000
)

// checkForgetfulCoordinator has the brokers forget commits, a stock client's and a host's, and
// requires that the host then doubles nothing.
//
// A coordinator that is elected, deposed and elected again loads its log twice. The end of the first
// load is taken for the second's, so it serves while it loads, and a transaction's marker then ends
// that load early. It answers from the part that it has read until it next loses the lead.
func checkForgetfulCoordinator(c *cluster, out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*harness.Patience)
	defer cancel()
	host, group, err := c.startCopier()
	if host != nil {
		defer host.Kill()
	}
	if err != nil {
		return err
	}
	at := offsetsPartitionOf(group)
	stock, busy := groupIn(at), groupIn((at+1)%offsetsPartitions)
	if err := errors.Join(
		c.copyAndWait("a"), c.commitPadding(ctx, stock, stockCommits), c.commitPadding(ctx, busy, 4*stockCommits), c.copyAndWait("b"),
	); err != nil {
		return err
	}
	if _, err := host.Terminate(harness.Patience); err != nil {
		return err
	}
	if err := errors.Join(host.Wipe(), c.loadTwice(ctx, stock, busy)); err != nil {
		return err
	}
	var told int64
	if err := harness.Wait(harness.Patience, "the coordinator to answer", func() error {
		offsets, err := c.client.Admin.FetchOffsets(ctx, stock)
		told = offsets[paddingTopic][0].At
		return errors.Join(err, harness.Unless(told > 0))
	}); err != nil {
		return err
	}
	fmt.Fprintf(out, "a stock client has committed offset %d, and is told %d\n", stockCommits, told)

	if err := host.Restart(); err != nil {
		return err
	}
	if err := harness.Wait(harness.Patience, "the host to run or halt", func() error {
		now, err := host.API.Transform("t")
		if err != nil || now.Status.State != "running" && now.Status.State != "halted" {
			return errors.Join(err, fmt.Errorf("it is %s", now.Status.State))
		}
		fmt.Fprintf(out, "the host's transform is %s\n", now.Status.State)
		return nil
	}); err != nil {
		return err
	}
	if err := errors.Join(c.moveCoordinators(), c.copyAndWait("c")); err != nil {
		return err
	}
	copied, err := c.copied()
	fmt.Fprintf(out, "once the coordinator has moved, its output is %q\n", copied)
	if err == nil && !slices.Equal(copied, []string{"a", "b", "c"}) {
		err = errors.New("the host did not copy each record once")
	}
	return err
}

// offsetsPartitionOf is Kafka's choice, by Java's hash of a string.
func offsetsPartitionOf(group string) int32 {
	var hash int32
	for _, letter := range group {
		hash = 31*hash + letter
	}
	return max(hash, -hash) % offsetsPartitions
}

func groupIn(partition int32) string {
	for i := 0; ; i++ {
		if group := fmt.Sprint("stock-", i); offsetsPartitionOf(group) == partition {
			return group
		}
	}
}

func (c *cluster) startCopier() (host *harness.Host, group string, err error) {
	wasm, err := harness.Guest("identity")
	if err := errors.Join(err,
		c.client.CreateTopic("in", 1), c.client.CreateTopic("out", 1), c.client.CreateTopic(paddingTopic, paddingPartitions),
	); err != nil {
		return nil, "", err
	}
	if host, err = harness.StartHost(harness.HostOptions{Dir: filepath.Join(c.dir, "host"), Brokers: c.proxied, Cluster: "c"}); err != nil {
		return nil, "", err
	}
	if _, err := host.API.Upload("identity", wasm); err != nil {
		return host, "", err
	}
	now, err := host.API.Put("t", harness.Spec{Module: "identity", Inputs: []string{"in"}, Outputs: []string{"out"}})
	return host, now.Status.Group, err
}

func (c *cluster) copied() (values []string, err error) {
	err = c.client.EachCommitted("out", func(record *kgo.Record) { values = append(values, string(record.Value)) })
	return values, err
}

func (c *cluster) copyAndWait(value string) error {
	if err := c.client.Produce(&kgo.Record{Topic: "in", Value: []byte(value)}); err != nil {
		return err
	}
	return harness.Wait(harness.Patience, "a copy of "+value, func() error {
		values, err := c.copied()
		return errors.Join(err, harness.Unless(slices.Contains(values, value)))
	})
}

// commitPadding commits offsets 1 to last, so that the group's log takes a while to load.
func (c *cluster) commitPadding(ctx context.Context, group string, last int64) error {
	for offset := int64(1); offset <= last; offset++ {
		var offsets kadm.Offsets
		for partition := range int32(paddingPartitions) {
			offsets.AddOffset(paddingTopic, partition, offset, -1)
		}
		if err := c.client.Admin.CommitAllOffsets(ctx, group, offsets); err != nil {
			return err
		}
	}
	return nil
}

// loadTwice queues two loads of the group's log behind one of the busy group's, with a marker on its way.
func (c *cluster) loadTwice(ctx context.Context, group, busy string) error {
	found := c.client.Admin.FindGroupCoordinators(ctx, group, busy)
	ids := []int32{1, 2, 3}
	target := slices.DeleteFunc(ids, func(id int32) bool { return id == found[group].NodeID || id == found[busy].NodeID })[0]
	lead := func(group string, id int32) error {
		_, err := c.elect(ctx, kadm.AlterPartitionAssignmentsReq{offsetsTopic: {offsetsPartitionOf(group): {id, id%3 + 1, (id+1)%3 + 1}}})
		return err
	}
	producer, err := c.client.New(kgo.TransactionalID(group))
	if err != nil {
		return err
	}
	defer producer.Close()
	if err := errors.Join(producer.BeginTransaction(), producer.ProduceSync(ctx, &kgo.Record{Topic: paddingTopic}).FirstErr()); err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group = group, group
	if add.ProducerID, add.ProducerEpoch, err = producer.ProducerID(ctx); err != nil {
		return err
	}
	_, err = add.RequestWith(ctx, producer)
	return errors.Join(err,
		lead(busy, target), lead(group, target), lead(group, found[group].NodeID), lead(group, target),
		producer.EndTransaction(ctx, kgo.TryCommit),
	)
}
