package main

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
)

const (
	// The load waits for a pipeline that is this far behind, so that on a slow machine most records
	// still meet faults, rather than being worked off afterwards.
	maxBacklogSeconds = 30
	// A round's records reach a partition in no order of time. So many of a series span four
	// seconds, which is within checker.DisorderMillis.
	maxPerRound = 2000
)

type loadShape struct {
	rate       int           // committed records a second
	tick       time.Duration // between transactions
	abortEvery int           // adds an aborted transaction to so many; 0 for none
}

// application is one upstream producer, and the series that it writes.
type application struct {
	series []uint8
	start  func(brokers, topic string) (producer, error)
	// producer is nil at first, and after a failure.
	producer producer
}

// load is what writes the input. Where it cannot tell whether a commit succeeded it need not know,
// because the checker takes the input topic itself as the truth.
type load struct {
	cluster *cluster
	topic   string
	table   string
	epoch   int64
	// backlog is about how many records the pipeline has yet to finish.
	backlog func() int

	applications []*application
	rowWriter    *kgo.Client
	rows         uint32        // written to the table
	sent         atomic.Uint32 // of each series, so also the next sequence number
	aborted      atomic.Int64  // records, on purpose
	lastErr      atomic.Pointer[error]
	stop         func()
}

func startLoad(c *cluster, topic, table string, epoch int64, shape loadShape, backlog func() int) *load {
	l := &load{cluster: c, topic: topic, table: table, epoch: epoch, backlog: backlog, applications: []*application{
		{series: []uint8{0, 1, 2}, start: startFranz},
		{series: []uint8{3, 4, 5}, start: startPython},
	}}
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
	defer l.close()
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
		each := min(max(1, due/checker.SeriesCount), maxPerRound)
		if shape.abortEvery > 0 && round%shape.abortEvery == 0 {
			l.aborted.Add(int64(l.writeRound(1+each/4, false)))
		}
		committed += l.writeRound(each, true)
	}
}

// writeRound has all applications write so many records of each series at once, each in a
// transaction. It returns how many records went as asked.
func (l *load) writeRound(each int, commit bool) int {
	ctx, cancel := context.WithTimeout(context.Background(), transactionLimit)
	defer cancel()
	first := l.sent.Load()
	end := first + uint32(each)
	if err := l.writeRows(ctx, end); err != nil {
		l.lastErr.Store(&err)
		return 0
	}
	l.sent.Store(end)
	var written atomic.Int64
	var writing sync.WaitGroup
	for _, a := range l.applications {
		writing.Go(func() {
			records := l.records(a.series, first, end)
			if err := l.transact(ctx, a, records, commit); err != nil {
				l.lastErr.Store(&err)
				return
			}
			written.Add(int64(len(records)))
		})
	}
	writing.Wait()
	return int(written.Load())
}

func (l *load) transact(ctx context.Context, a *application, records []*kgo.Record, commit bool) (err error) {
	if a.producer == nil {
		if a.producer, err = a.start(l.cluster.Bootstrap(), l.topic); err != nil {
			return err
		}
	}
	if err = a.producer.transact(ctx, records, commit); err != nil {
		a.producer.close()
		a.producer = nil
	}
	return err
}

// writeRows returns once Kafka has acknowledged the table's row for each sequence number below end.
func (l *load) writeRows(ctx context.Context, end uint32) (err error) {
	if l.rowWriter == nil {
		// A row may be written twice, and without idempotence a send can be given up.
		if l.rowWriter, err = l.cluster.client.New(kgo.DisableIdempotentWrite()); err != nil {
			return err
		}
	}
	var rows []*kgo.Record
	next := l.rows
	for ; next*checker.RecordsPerRow < end; next++ {
		key := binary.BigEndian.AppendUint32(nil, next)
		rows = append(rows, &kgo.Record{Topic: l.table, Partition: harness.AnyPartition, Key: key, Value: key})
	}
	if err := l.rowWriter.ProduceSync(ctx, rows...).FirstErr(); err != nil {
		l.rowWriter.Close()
		l.rowWriter = nil
		return err
	}
	l.rows = next
	return nil
}

// records has one series after another, so time goes back at the start of each.
func (l *load) records(series []uint8, first, end uint32) (records []*kgo.Record) {
	for _, one := range series {
		for seq := first; seq < end; seq++ {
			id := checker.ID{Series: one, Seq: seq}
			records = append(records, &kgo.Record{Key: id.Key(), Value: id.Value(), Timestamp: time.UnixMilli(l.epoch + id.Millis())})
		}
	}
	return records
}

// explain adds the load's last failure to an error that it may be the cause of.
func (l *load) explain(err error) error {
	if last := l.lastErr.Load(); err != nil && last != nil {
		return errors.Join(err, *last)
	}
	return err
}

func (l *load) close() {
	if l.rowWriter != nil {
		l.rowWriter.Close()
	}
	for _, a := range l.applications {
		if a.producer != nil {
			a.producer.close()
		}
	}
}
