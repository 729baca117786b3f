package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const (
	partitions     = 6
	customers      = 10_000
	merchants      = 20
	customersTopic = "customers"
	ordersApart    = 100 * time.Millisecond
)

// history is so many orders in perfect order of time.
type history int

// placement is how a producer chooses each record's partition.
type placement string

const (
	dealtRound placement = "dealt"
	// byMurmur2 is as Java's client does, so a stateful transform reads the topic directly.
	byMurmur2 placement = "murmur2"
	// byCRC32 is as librdkafka does, so a stateful transform is routed.
	byCRC32 placement = "crc32"
)

func (p placement) partition(order int, key []byte) int32 {
	switch p {
	case byMurmur2:
		return harness.AnyPartition
	case byCRC32:
		return int32(crc32.ChecksumIEEE(key) % partitions)
	}
	return int32(order % partitions)
}

var historyStart = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func (h history) topic(p placement) string { return fmt.Sprintf("orders-%d-%s", h, p) }

func timeOf(order int) time.Time { return historyStart.Add(time.Duration(order) * ordersApart) }

func customerOf(order int) int { return int(uint32(order) * 2654435761 >> 8 % customers) }

func amountOf(order int) int { return 1 + order%997 }

func merchantOf(customer int) string { return fmt.Sprint("m", customer%merchants) }

// orderValue names the customer's merchant as its shop, so that either gives the same totals.
func orderValue(order int) []byte {
	customer := customerOf(order)
	return fmt.Appendf(nil, `{"id":%d,"customer":%d,"shop":"m%d","amount":%d}`, order, customer, customer%merchants, amountOf(order))
}

func orderRecord(topic string, p placement, order int, at time.Time) *kgo.Record {
	key := fmt.Append(nil, customerOf(order))
	return &kgo.Record{Topic: topic, Partition: p.partition(order, key), Timestamp: at, Key: key, Value: orderValue(order)}
}

func customerRecord(customer int) *kgo.Record {
	return &kgo.Record{
		Topic: customersTopic, Partition: harness.AnyPartition,
		Key: fmt.Append(nil, customer), Value: fmt.Appendf(nil, `{"merchant":%q}`, merchantOf(customer)),
	}
}

func (r *rig) fillCustomers() error {
	if err := r.kafka.CreateTopic(customersTopic, partitions, "cleanup.policy=compact"); err != nil {
		return err
	}
	var rows []*kgo.Record
	for customer := range customers {
		rows = append(rows, customerRecord(customer))
	}
	return r.kafka.Produce(rows...)
}

// preload writes a history, unless it is there.
func (r *rig) preload(h history, p placement) error {
	topic := h.topic(p)
	if _, err := r.kafka.EndOffsets(topic); err == nil {
		return nil
	}
	log.Printf("writing %d orders", h)
	producer, err := r.kafka.New(kgo.ProducerLinger(time.Second), kgo.ProducerBatchMaxBytes(256<<10),
		kgo.MaxBufferedRecords(1<<19), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer producer.Close()
	if err := r.kafka.CreateTopic(topic, partitions); err != nil {
		return err
	}
	var failure atomic.Value
	for order := range int(h) {
		producer.Produce(context.Background(), orderRecord(topic, p, order, timeOf(order)), func(_ *kgo.Record, err error) {
			if err != nil {
				failure.Store(fmt.Errorf("writing %s: %w", topic, err))
			}
		})
	}
	err = producer.Flush(context.Background())
	// Otherwise the first run would pay for writing the input out.
	syscall.Sync()
	failed, _ := failure.Load().(error)
	return errors.Join(err, failed)
}

func reKeySpec(input, output string) harness.Spec {
	return harness.Spec{
		Module: "enrich", Inputs: []string{input}, Outputs: []string{output}, Tables: []string{customersTopic},
		Config: map[string]string{"TABLE": customersTopic, "FIELD": "customer", "TAKE": "merchant", "INTO": "merchant", "REKEY": "true"},
	}
}

// windowSpec skips a late record, which then shows in the totals.
func windowSpec(module, input, output string, size, grace time.Duration) harness.Spec {
	return harness.Spec{
		Module: module, Inputs: []string{input}, Outputs: []string{output}, State: true, OnError: "skip",
		Config: map[string]string{"SUM": "amount", "WINDOW_SECONDS": fmt.Sprint(size.Seconds()), "GRACE_SECONDS": fmt.Sprint(grace.Seconds())},
	}
}

// committed adds up a group's offsets in a topic.
func (r *rig) committed(group, topic string) (sum int64, err error) {
	offsets, err := r.kafka.Admin.FetchOffsets(context.Background(), group)
	for _, offset := range offsets[topic] {
		sum += max(offset.At, 0)
	}
	return sum, errors.Join(err, offsets.Error())
}
