package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

const (
	offsetsTopic      = "__consumer_offsets"
	offsetsPartitions = 3
)

// cluster is three brokers. Hosts reach them through the proxy; the load and the reader, directly.
type cluster struct {
	*harness.Kafka
	dir     string
	proxy   *proxy.Proxy
	proxied string // the hosts' --brokers
	client  *harness.Client
}

func startCluster(dir string) (*cluster, error) {
	c := &cluster{dir: dir, proxy: proxy.New()}
	var err error
	c.Kafka, c.proxied, err = c.proxy.NewKafka(harness.KafkaOptions{
		Dir: dir, Nodes: 3, Heap: "512m",
		Settings: map[string]string{
			// Kafka's own defaults, which `ichido kafka` shortens.
			"transaction.abort.timed.out.transaction.cleanup.interval.ms": "10000",
			"group.initial.rebalance.delay.ms":                            "3000",
			// One coordinator of each kind on every broker.
			"offsets.topic.num.partitions":         fmt.Sprint(offsetsPartitions),
			"transaction.state.log.num.partitions": "3",
		},
	})
	if err != nil {
		c.proxy.Close()
		return nil, err
	}
	if c.client, err = harness.Connect(c.Bootstrap()); err == nil {
		err = c.revive()
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// revive starts the brokers that are down, and waits until all serve.
func (c *cluster) revive() error {
	if err := c.Start(); err != nil {
		return err
	}
	if err := c.WaitReady(); err != nil {
		return err
	}
	return c.awaitInSync()
}

func (c *cluster) close() {
	if c.client != nil {
		c.client.Close()
	}
	c.Kill()
	c.proxy.Close()
}

// awaitFenced waits until the controller has given a dead broker's partitions to others.
func (c *cluster) awaitFenced(dead *harness.Broker) error {
	return harness.Wait(harness.Patience, fmt.Sprintf("broker %d to be fenced", dead.ID), func() error { return c.checkFenced(dead) })
}

func (c *cluster) checkFenced(broker *harness.Broker) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*second)
	defer cancel()
	live, err := c.client.Admin.ListBrokers(ctx)
	return errors.Join(err, harness.Unless(!slices.Contains(live.NodeIDs(), int32(broker.ID))))
}

// awaitInSync waits until every replica is, so that the cluster can afford to lose a broker again.
func (c *cluster) awaitInSync() error {
	return harness.Wait(harness.Patience, "all replicas to be in sync", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*second)
		defer cancel()
		topics, err := c.client.Admin.ListTopicsWithInternal(ctx)
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.ISR) < len(p.Replicas) {
				err = fmt.Errorf("%s[%d] has only %v", p.Topic, p.Partition, p.ISR)
			}
		})
		return err
	})
}

// rotateLeaders has the next replica lead each chosen partition, and returns how many then do.
func (c *cluster) rotateLeaders(choose func(kadm.PartitionDetail) bool) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*second)
	defer cancel()
	topics, err := c.client.Admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return 0, err
	}
	var replicas kadm.AlterPartitionAssignmentsReq
	for _, topic := range topics.Sorted() {
		for _, at := range topic.Partitions.Sorted() {
			if choose(at) && len(at.Replicas) > 0 {
				next := slices.Index(at.Replicas, at.Leader) + 1
				replicas.Assign(at.Topic, at.Partition, slices.Concat(at.Replicas[next:], at.Replicas[:next]))
			}
		}
	}
	return c.elect(ctx, replicas)
}

// elect reorders partitions' replicas, and has the first lead. It returns how many leaders changed.
func (c *cluster) elect(ctx context.Context, replicas kadm.AlterPartitionAssignmentsReq) (moved int, err error) {
	if _, err := c.client.Admin.AlterPartitionAssignments(ctx, replicas); err != nil {
		return 0, err
	}
	var chosen kadm.TopicsSet
	for topic, partitions := range replicas {
		chosen.Add(topic, slices.Collect(maps.Keys(partitions))...)
	}
	elections, err := c.client.Admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, chosen)
	for _, topic := range elections {
		for _, election := range topic {
			if election.Err == nil {
				moved++
			}
		}
	}
	return moved, err
}

// moveCoordinators has every group's offsets loaded again, by another broker.
func (c *cluster) moveCoordinators() error {
	_, err := c.rotateLeaders(func(at kadm.PartitionDetail) bool { return at.Topic == offsetsTopic })
	return err
}
