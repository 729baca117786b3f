package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// moveLeaders hands a third of all partitions to another replica, as a rolling restart does. Kafka's
// own topics are among them, so coordinators move too. Unlike a kill, it leaves requests in flight
// at a broker that still answers.
func moveLeaders(p *pipeline, dice *rand.Rand) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*second)
	defer cancel()
	topics, err := p.cluster.client.Admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return "", err
	}
	var replicas kadm.AlterPartitionAssignmentsReq
	for _, topic := range topics.Sorted() {
		for _, at := range topic.Partitions.Sorted() {
			if dice.IntN(3) == 0 && len(at.Replicas) > 0 {
				next := slices.Index(at.Replicas, at.Leader) + 1
				replicas.Assign(at.Topic, at.Partition, slices.Concat(at.Replicas[next:], at.Replicas[:next]))
			}
		}
	}
	moved, err := p.cluster.elect(ctx, replicas)
	if err == nil && moved == 0 {
		err = errors.New("no leader moved")
	}
	return fmt.Sprintf("%d of them", moved), err
}

// refuseWrites has brokers turn away a third of the hosts' batches, with an error that is retried.
func refuseWrites(p *pipeline, dice *rand.Rand) (string, error) {
	const noSuchPartition = 999
	var refused atomic.Int64
	stop := p.cluster.proxy.Alter(func(request kmsg.Request) bool {
		produce, is := request.(*kmsg.ProduceRequest)
		if !is || rand.N(3) > 0 {
			return false
		}
		produce.Topics[0].Partitions[0].Partition = noSuchPartition
		refused.Add(1)
		return true
	})
	time.Sleep(between(dice, second/2, 2*second))
	stop()
	if refused.Load() == 0 {
		return "", errors.New("no batch came by")
	}
	return fmt.Sprintf("%d batches", refused.Load()), nil
}
