package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// moveLeaders hands a third of all partitions to another replica, as a rolling restart does. Kafka's
// own topics are among them, so coordinators move too. Unlike a kill, it leaves requests in flight
// at a broker that still answers.
func moveLeaders(p *pipeline, dice *rand.Rand) (string, error) {
	moved, err := p.cluster.rotateLeaders(func(kadm.PartitionDetail) bool { return dice.IntN(3) == 0 })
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
