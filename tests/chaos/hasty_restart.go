package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

// checkHastyRestart asks whether the brokers keep a stock client's transaction whole when its
// coordinator dies with the commit written but not replicated. No host takes part.
//
// A broker that is back before the controller has fenced it still takes itself for the coordinator,
// and tells the other brokers' partitions to commit. Its successor never saw that, and aborts the rest.
func checkHastyRestart(c *cluster, out io.Writer) error {
	var torn error
	for i, restart := range []struct {
		when   string
		atOnce bool
	}{{"once it is fenced", false}, {"at once", true}} {
		visible, err := c.loseCommit(fmt.Sprint("restart-", i), restart.atOnce)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "the coordinator restarts %s: %d of the transaction's 2 records are visible\n", restart.when, visible)
		if visible == 1 {
			torn = errors.New("these brokers committed a part of a transaction")
		}
	}
	return torn
}

// loseCommit returns how many records of the transaction are visible in the end.
func (c *cluster) loseCommit(name string, restartAtOnce bool) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	coordinator, others, err := c.straddleCoordinator(ctx, name)
	if err != nil {
		return 0, err
	}
	producer, err := c.client.New(kgo.TransactionalID(name))
	if err != nil {
		return 0, err
	}
	defer producer.Close()
	if err := errors.Join(
		producer.BeginTransaction(),
		producer.ProduceSync(ctx, &kgo.Record{Topic: name, Partition: 0}, &kgo.Record{Topic: name, Partition: 1}).FirstErr(),
		others[0].Freeze(), others[1].Freeze(),
	); err != nil {
		return 0, err
	}
	// Their fetches in flight would bring them the commit. Those wait for half a second.
	time.Sleep(700 * time.Millisecond)
	brief, giveUp := context.WithTimeout(ctx, second/2)
	defer giveUp()
	if producer.EndTransaction(brief, kgo.TryCommit) == nil {
		return 0, errors.New("the commit succeeded with no replica to take it")
	}
	producer.Close()
	coordinator.Kill()
	err = errors.Join(others[0].Thaw(), others[1].Thaw())
	if err == nil && restartAtOnce {
		err = c.runUntilItCommits(ctx, coordinator, others[0], name)
	}
	if err := errors.Join(err, c.awaitFenced(coordinator), c.revive()); err != nil {
		return 0, err
	}

	// This ends what is left of the transaction.
	successor, err := c.client.New(kgo.TransactionalID(name))
	if err != nil {
		return 0, err
	}
	defer successor.Close()
	if _, _, err := successor.ProducerID(ctx); err != nil {
		return 0, err
	}
	records, err := c.client.ReadCommitted(name)
	return len(records), err
}

// runUntilItCommits restarts the coordinator, and kills it again once the other broker's partition has
// a marker, or it is fenced. Left alive, it races its successor for its own partition, and often wins.
func (c *cluster) runUntilItCommits(ctx context.Context, coordinator, other *harness.Broker, topic string) error {
	defer coordinator.Kill()
	if err := coordinator.Start(); err != nil {
		return err
	}
	end := kmsg.NewListOffsetsRequestTopicPartition()
	end.Partition, end.Timestamp = 1, -1
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{end}}}
	request.ReplicaID = -2 // which is told of what is not yet replicated, too
	return harness.Wait(harness.Patience, "a marker", func() error {
		reply, err := request.RequestWith(ctx, c.client.Raw.Broker(other.ID))
		if err == nil && reply.Topics[0].Partitions[0].Offset > 1 {
			return nil
		}
		return c.checkFenced(coordinator)
	})
}

// straddleCoordinator creates a topic with one partition led by the coordinator of the transactional
// id of the same name, and one led by another broker.
func (c *cluster) straddleCoordinator(ctx context.Context, name string) (coordinator *harness.Broker, others []*harness.Broker, err error) {
	found := c.client.Admin.FindTxnCoordinators(ctx, name)[name]
	if err := errors.Join(found.Err, c.client.CreateTopic(name, 2)); err != nil {
		return nil, nil, err
	}
	own, next, last := found.NodeID, found.NodeID%3+1, (found.NodeID+1)%3+1
	_, err = c.elect(ctx, kadm.AlterPartitionAssignmentsReq{name: {0: {own, next, last}, 1: {next, last, own}}})
	return c.Brokers[own-1], []*harness.Broker{c.Brokers[next-1], c.Brokers[last-1]}, err
}
