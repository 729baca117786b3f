package main

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
)

// The load waits for a pipeline that is this far behind, so that on a slow machine most records
// still meet faults, rather than being worked off afterwards.
const maxBacklogSeconds = 30

type loadShape struct {
	rate       int           // committed records a second
	tick       time.Duration // between transactions
	abortEvery int           // adds an aborted transaction to so many; 0 for none
}

// load is the upstream producer. Where it cannot tell whether a commit succeeded it need not know,
// because the checker takes the input topic itself as the truth.
type load struct {
	client *harness.Client
	topic  string
	table  string
	epoch  int64
	// backlog is about how many records the pipeline has yet to finish.
	backlog func() int

	producer  *kgo.Client
	rowWriter *kgo.Client
	rows      uint32        // written to the table
	sent      atomic.Uint32 // to each partition, so also the next sequence number
	aborted   atomic.Int64  // records, on purpose
	stop      func()
}

func startLoad(client *harness.Client, topic, table string, epoch int64, shape loadShape, backlog func() int) *load {
	l := &load{client: client, topic: topic, table: table, epoch: epoch, backlog: backlog}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { l.run(ctx, shape) })
	l.stop = func() {
		cancel()
		running.Wait()
	}
	return l
}

func (l *load) run(ctx context.Context, shape loadShape) {
	defer l.dropProducers()
	ticker := time.NewTicker(shape.tick)
	defer ticker.Stop()
	started, committed := time.Now(), 0
	for round := 1; ; round++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if l.backlog() > maxBacklogSeconds*shape.rate {
			continue
		}
		// After an outage this makes up the shortfall, two seconds' worth at a time.
		due := min(int(time.Since(started).Seconds()*float64(shape.rate))-committed, 2*shape.rate)
		each := max(1, due/partitions)
		if shape.abortEvery > 0 && round%shape.abortEvery == 0 {
			if doomed := 1 + each/4; l.transact(doomed, kgo.TryAbort) {
				l.aborted.Add(int64(doomed * partitions))
			}
		}
		if l.transact(each, kgo.TryCommit) {
			committed += each * partitions
		}
	}
}

// transact writes so many records to each partition, and reports whether all went as asked.
func (l *load) transact(each int, end kgo.TransactionEndTry) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	var err error
	if l.producer == nil {
		l.producer, err = l.client.New(kgo.TransactionalID(l.topic), kgo.TransactionTimeout(20*time.Second),
			kgo.MaxBufferedRecords(1<<20), kgo.ProducerLinger(10*time.Millisecond))
	}
	if err == nil && l.rowWriter == nil {
		// A row may be written twice, and without idempotence a send can be given up.
		l.rowWriter, err = l.client.New(kgo.DisableIdempotentWrite())
	}
	if err == nil {
		// Closing the client is what frees a send that the brokers leave unanswered.
		defer context.AfterFunc(ctx, l.producer.Close)()
		err = l.writeRows(ctx, l.sent.Load()+uint32(each))
	}
	if err == nil {
		err = l.producer.BeginTransaction()
	}
	if err == nil {
		err = l.producer.ProduceSync(ctx, l.nextRecords(each)...).FirstErr()
	}
	if err == nil {
		err = l.producer.EndTransaction(ctx, end)
	}
	if err != nil {
		l.dropProducers()
	}
	return err == nil
}

// writeRows returns once Kafka has acknowledged the table's row for each sequence number below end.
func (l *load) writeRows(ctx context.Context, end uint32) error {
	var rows []*kgo.Record
	next := l.rows
	for ; next*checker.RecordsPerRow < end; next++ {
		key := binary.BigEndian.AppendUint32(nil, next)
		rows = append(rows, &kgo.Record{Topic: l.table, Partition: harness.AnyPartition, Key: key, Value: key})
	}
	err := l.rowWriter.ProduceSync(ctx, rows...).FirstErr()
	if err == nil {
		l.rows = next
	}
	return err
}

func (l *load) nextRecords(each int) []*kgo.Record {
	records := make([]*kgo.Record, 0, each*partitions)
	end := l.sent.Add(uint32(each))
	for partition := range uint8(partitions) {
		for seq := end - uint32(each); seq < end; seq++ {
			id := checker.ID{Partition: partition, Seq: seq}
			records = append(records, &kgo.Record{
				Topic: l.topic, Partition: int32(partition), Key: id.Key(), Value: id.Value(),
				Timestamp: time.UnixMilli(l.epoch + id.Millis()),
			})
		}
	}
	return records
}

func (l *load) dropProducers() {
	for _, client := range []*kgo.Client{l.producer, l.rowWriter} {
		if client != nil {
			client.Close()
		}
	}
	l.producer, l.rowWriter = nil, nil
}
