package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// streamsVersion is also in streams/pom.xml.
const kafkaVersion, streamsVersion, quixVersion = "4.2.2", "4.4.0", "3.28.1"

type broker struct {
	*process
	dir     string
	address string
	admin   *kadm.Client
	links   *links
}

func startBroker(dir string) (*broker, error) {
	// A deleted output must leave the disk before the next run, and a kept input must stay.
	settings := map[string]string{"log.segment.delete.delay.ms": "0", "log.retention.ms": "-1"}
	links, err := openLinks(dir)
	if err != nil {
		return nil, fmt.Errorf("preparing the listeners, with openssl: %w", err)
	}
	kafka, err := harness.StartKafka(harness.KafkaOptions{
		Dir: dir, Version: kafkaVersion, Heap: "1g", Settings: settings, PerNode: links.settings, FullSpeed: true,
	})
	if err != nil {
		return nil, err
	}
	b := &broker{process: &process{kafka.Brokers[0].Process, "the broker"}, dir: dir, address: kafka.Bootstrap(), links: links}
	client, err := b.client()
	if err != nil {
		b.stop()
		return nil, err
	}
	b.admin = kadm.NewClient(client)
	return b, nil
}

func (b *broker) close() {
	b.admin.Close()
	b.links.relay.Close()
	b.stop()
}

func (b *broker) client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(b.address), kgo.MetadataMinAge(50*time.Millisecond))...)
}

func (b *broker) producer(options ...kgo.Opt) (*kgo.Client, error) {
	return b.client(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchCompression(kgo.Lz4Compression()))...)
}

func (b *broker) reader(topic string, options ...kgo.Opt) (*kgo.Client, error) {
	return b.client(append(options, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
}

func (b *broker) createTopics(ctx context.Context, partitions int, topics ...string) error {
	created, err := b.admin.CreateTopics(ctx, int32(partitions), 1, nil, topics...)
	if err := errors.Join(err, created.Error()); err != nil {
		return fmt.Errorf("creating %s: %w", topics[0], err)
	}
	return b.await(ctx, "leaders for "+topics[0], func() error {
		ends, err := b.admin.ListEndOffsets(ctx, topics...)
		return errors.Join(err, ends.Error(), harness.Unless(len(ends) == len(topics)))
	})
}

// deleteTopics leaves Kafka's own topics alone.
func (b *broker) deleteTopics(ctx context.Context, doomed func(topic string) bool) error {
	topics, err := b.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(topics, func(topic string, _ kadm.TopicDetail) bool { return !doomed(topic) })
	if len(topics) == 0 {
		return nil
	}
	deleted, err := b.admin.DeleteTopics(ctx, topics.Names()...)
	return errors.Join(err, deleted.Error())
}

func (b *broker) deleteOutputs(ctx context.Context) error {
	return b.deleteTopics(ctx, func(topic string) bool { return !strings.HasPrefix(topic, inputPrefix) })
}

// preload writes an input, unless the broker holds it whole already.
func (b *broker) preload(ctx context.Context, in input) error {
	topic := in.topic()
	if ends, err := b.admin.ListEndOffsets(ctx, topic); err == nil {
		var held int64
		ends.Each(func(end kadm.ListedOffset) { held += end.Offset })
		if held == in.records() {
			return nil
		}
	}
	if err := b.deleteTopics(ctx, func(name string) bool { return name == topic }); err != nil {
		return err
	}
	if err := b.createTopics(ctx, in.partitions, topic); err != nil {
		return err
	}
	return b.fill(ctx, topic, in, 0, in.records())
}

// fill sends an input's records from the first named up to the last, and waits for the disk.
func (b *broker) fill(ctx context.Context, topic string, in input, first, end int64) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(b.dir, &disk); err != nil {
		return err
	}
	// Room for the input and one output, which lz4 shrinks by a third or more.
	needed, free := (end-first)*int64(in.valueBytes)*3/2, int64(disk.Bavail)*disk.Bsize
	if needed > free {
		return fmt.Errorf("%s needs %d MB but has %d; use --dir or --records", b.dir, needed/1e6, free/1e6)
	}
	began := time.Now()
	// Lingering until batches are full gives every run, and every machine, the same batches to read.
	client, err := b.producer(kgo.ProducerLinger(time.Second), kgo.ProducerBatchMaxBytes(256<<10),
		kgo.MaxBufferedRecords(1<<20), kgo.MaxBufferedBytes(64<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	generator, report := in.generator(), failOnError(fail)
	for n := first; n < end && ctx.Err() == nil; n++ {
		client.Produce(ctx, generator.record(topic, in.nth(n)), report)
	}
	if err := errors.Join(client.Flush(ctx), context.Cause(ctx)); err != nil {
		return fmt.Errorf("preloading %s: %w", topic, err)
	}
	if end-first > 1000 {
		// Otherwise the first contender would pay for writing the input out.
		syscall.Sync()
		fmt.Printf("preloaded %s records of %d bytes in %.0f s\n", number(float64(end-first)), in.valueBytes, time.Since(began).Seconds())
	}
	return nil
}

func failOnError(fail context.CancelCauseFunc) func(*kgo.Record, error) {
	return func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
}

// committed gives a group's offsets by partition. With stable, it waits out open transactions.
func (b *broker) committed(ctx context.Context, group string, j job, stable bool) ([]int64, error) {
	if stable {
		ctx = kadm.RequireStable(ctx)
	}
	fetched, err := b.admin.FetchOffsets(ctx, group)
	if err := errors.Join(err, fetched.Error()); err != nil {
		return nil, fmt.Errorf("reading the offsets of %s: %w", group, err)
	}
	offsets := make([]int64, j.input.partitions)
	for partition, offset := range fetched[j.topic] {
		offsets[partition] = max(offset.At, 0)
	}
	return offsets, nil
}

// readToEnd visits every committed record of a topic that nobody writes to any more.
func (b *broker) readToEnd(ctx context.Context, topic string, visit func(*kgo.Record) error) error {
	unread := map[int32]int64{}
	err := b.await(ctx, "the transactions on "+topic+" to end", func() error {
		ends, err := b.admin.ListEndOffsets(ctx, topic)
		stable, err2 := b.admin.ListCommittedOffsets(ctx, topic)
		settled := true
		for partition, end := range ends[topic] {
			settled = settled && stable[topic][partition].Offset == end.Offset
			if end.Offset > 0 {
				unread[partition] = end.Offset
			}
		}
		return errors.Join(err, err2, ends.Error(), stable.Error(), harness.Unless(settled))
	})
	if err != nil {
		return err
	}
	// A partition's last offset is a transaction's marker, which a reader does not usually see.
	client, err := b.reader(topic, kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for len(unread) > 0 {
		err := poll(ctx, client, func(record *kgo.Record) error {
			if !record.Attrs.IsTransactional() {
				return fmt.Errorf("%s/%d offset %d is in no transaction", topic, record.Partition, record.Offset)
			}
			if !record.Attrs.IsControl() {
				return visit(record)
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client, visit func(*kgo.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	fetches := client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return fmt.Errorf("reading the output: %w", err)
	}
	for record := range fetches.RecordsAll() {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}
