package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const (
	partitions    = 6
	sideInput     = "side-input"
	sideInputRows = 10_000
	// longerHistory is how many times --events the people and auctions come from. They are only 8%
	// of the events, too few to time, and no query here joins them with bids.
	longerHistory = 5
)

// loadOnce writes the events to Kafka and to the database, unless the folder has them already.
func (r *rig) loadOnce() error {
	marker := filepath.Join(r.dir, "loaded")
	flags := fmt.Sprintf("--events %d --rate %d", *events, *rate)
	loaded, err := os.ReadFile(marker)
	if err == nil && string(loaded) != flags {
		return fmt.Errorf("%s holds the events of %s: give those flags, or another folder", r.dir, loaded)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log.Printf("loading the events")
	if err := r.load(); err != nil {
		return fmt.Errorf("loading the events, which needs an empty folder: %w", err)
	}
	// Otherwise the first run would pay for writing the input out.
	syscall.Sync()
	return os.WriteFile(marker, []byte(flags), 0o644)
}

func (r *rig) load() error {
	lines, err := os.MkdirTemp(r.dir, "lines-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(lines)
	for topic, count := range map[string]int{"bid": *events, "person": longerHistory * *events, "auction": longerHistory * *events} {
		path := filepath.Join(lines, topic+".lines")
		if err := generate(topic, count, path); err != nil {
			return err
		}
		if err := r.produce(topic, path); err != nil {
			return fmt.Errorf("writing %s: %w", topic, err)
		}
	}
	if err := r.produceSideInput(filepath.Join(lines, sideInput+".lines")); err != nil {
		return err
	}
	return r.fillDatabase(lines)
}

// generate writes the events of one kind, among the first so many, to a file.
func generate(kind string, count int, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	cargo := exec.Command("cargo", "run", "--quiet", "--locked", "--release", "--manifest-path", "nexmark/generator/Cargo.toml",
		"--", kind, strconv.Itoa(count), strconv.Itoa(*rate))
	cargo.Stdout, cargo.Stderr = file, os.Stderr
	if err = cargo.Run(); err != nil {
		err = fmt.Errorf("the generator needs cargo, in bench/: %w", err)
	}
	return errors.Join(err, file.Close())
}

// produce makes a topic of a file's lines. Keys are placed as Java's producer would.
func (r *rig) produce(topic, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	producer, err := r.kafka.New(kgo.ProducerLinger(time.Second), kgo.ProducerBatchMaxBytes(256<<10),
		kgo.MaxBufferedRecords(1<<17), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer producer.Close()
	if err := r.kafka.CreateTopic(topic, partitions); err != nil {
		return err
	}
	sent := kgo.AbortingFirstErrPromise(producer)
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		record, err := eventRecord(topic, bytes.Clone(lines.Bytes()))
		if err != nil {
			return err
		}
		producer.Produce(context.Background(), record, sent.Promise())
	}
	return errors.Join(lines.Err(), producer.Flush(context.Background()), sent.Err())
}

// eventRecord keys a bid by its auction, and a person or an auction by its id.
func eventRecord(topic string, value []byte) (*kgo.Record, error) {
	var event struct {
		ID, Auction json.Number
		DateTime    int64 `json:"date_time"`
	}
	if err := json.Unmarshal(value, &event); err != nil {
		return nil, err
	}
	key := event.ID
	if topic == "bid" {
		key = event.Auction
	}
	return &kgo.Record{Topic: topic, Partition: harness.AnyPartition, Timestamp: time.UnixMilli(event.DateTime), Key: []byte(key), Value: value}, nil
}

// produceSideInput writes q13's table to its topic, and to a file for the database.
func (r *rig) produceSideInput(path string) error {
	if err := r.kafka.CreateTopic(sideInput, partitions, "cleanup.policy=compact"); err != nil {
		return err
	}
	var records []*kgo.Record
	var lines []byte
	for key := range sideInputRows {
		record := &kgo.Record{Topic: sideInput, Partition: harness.AnyPartition, Key: fmt.Append(nil, key), Value: fmt.Append(nil, "row-", key)}
		records = append(records, record)
		lines = fmt.Appendf(lines, "%s\t%s\n", record.Key, record.Value)
	}
	return errors.Join(r.kafka.Produce(records...), os.WriteFile(path, lines, 0o644))
}
