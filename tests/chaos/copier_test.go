package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// These are the controls: programs that do split's job in well-known wrong ways, and must be caught.

// copierVariable, set to "BROKERS RUN", turns this test binary into the copier.
const copierVariable = "CHAOS_COPIER"

func copierOptions(brokers, run string) []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ConsumeTopics(topic(run, checker.Input)), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumerGroup(run), kgo.InstanceID("copier"), kgo.Balancers(kgo.RangeBalancer()),
		kgo.FetchMaxWait(200 * time.Millisecond),
	}
}

func splitRecords(run string, fetches kgo.Fetches) (outputs []*kgo.Record) {
	for input := range fetches.RecordsAll() {
		value := binary.BigEndian.AppendUint32(append([]byte{}, input.Value...), crc32.ChecksumIEEE(input.Value))
		for _, stream := range []checker.Stream{checker.Left, checker.Right} {
			outputs = append(outputs, &kgo.Record{
				Topic: topic(run, stream), Partition: input.Partition, Key: input.Key, Value: value,
				Headers: []kgo.RecordHeader{{Key: revisionHeader, Value: []byte("1")}},
			})
		}
	}
	return outputs
}

// copyAtLeastOnce has an idempotent producer and commits only what it has written, but no transactions.
func copyAtLeastOnce(brokers, run string) error {
	client, err := kgo.NewClient(append(copierOptions(brokers, run), kgo.AutoCommitInterval(second))...)
	for err == nil {
		ctx := context.Background()
		err = client.ProduceSync(ctx, splitRecords(run, client.PollFetches(ctx))...).FirstErr()
	}
	return err
}

// copyInTransactions is the textbook loop. A client of Kafka 3.7 keeps its epoch
// from one transaction to the next.
func copyInTransactions(ctx context.Context, brokers, run string) error {
	session, err := kgo.NewGroupTransactSession(append(copierOptions(brokers, run),
		kgo.TransactionalID("late-copier"), kgo.MaxVersions(kversion.V3_7_0()))...)
	if err != nil {
		return err
	}
	defer session.Close()
	for err == nil {
		outputs := splitRecords(run, session.PollFetches(ctx))
		if err = errors.Join(ctx.Err(), session.Begin()); err == nil {
			err = session.ProduceSync(ctx, outputs...).FirstErr()
		}
		if err == nil {
			_, err = session.End(ctx, kgo.TryCommit)
		}
	}
	return err
}

func startControl(t *testing.T, name string) *workload {
	w, err := newWorkload(sharedCluster(t), name, true)
	must(t, err)
	t.Cleanup(w.close)
	w.startLoad(loadShape{rate: 1000, tick: 100 * time.Millisecond, abortEvery: 5})
	return w
}

func TestCopierWithoutTransactionsIsCaught(t *testing.T) {
	for _, kills := range []int{0, 3} {
		t.Run(fmt.Sprintf("%d kills", kills), func(t *testing.T) {
			w := startControl(t, fmt.Sprintf("copier-%d", kills))
			self, err := os.Executable()
			must(t, err)
			copier := &harness.Process{
				Path: self, Env: []string{copierVariable + "=" + w.cluster.proxied + " " + w.name},
				LogPath: filepath.Join(w.cluster.dir, w.name+".log"),
			}
			defer copier.Kill()
			for range kills + 1 {
				copier.Kill()
				must(t, copier.Start())
				for range 3 {
					must(t, w.awaitOutput(checker.Left, harness.Patience))
				}
			}
			w.load.stop()
			must(t, w.catchUp())
			copier.Kill()
			found, err := w.verdict()
			must(t, err)
			if kills == 0 && len(found) > 0 || kills > 0 && !found.Has(checker.Duplicate) {
				t.Errorf("want duplicates after kills, and no anomaly without; found:\n%s", found)
			}
			t.Logf("found:\n%s", found)
		})
	}
}

// The late requests are worth injecting only if they do fool a client that merely retries.
func TestLateRequestsFoolPlainTransactions(t *testing.T) {
	w := startControl(t, "late")
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	var copying sync.WaitGroup
	copying.Go(func() {
		for ctx.Err() == nil {
			t.Log("the copier stopped:", copyInTransactions(ctx, w.cluster.proxied, w.name))
		}
	})
	defer copying.Wait()
	defer cancel()

	must(t, w.awaitOutput(checker.Left, harness.Patience))
	for _, key := range []kmsg.Key{kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		late, err := w.cluster.proxy.Hold(ctx, proxy.Target{Key: key, IDPart: "late-copier"})
		must(t, err)
		if late.Refusal != nil {
			t.Fatalf("the late %s was refused: %v", key.Name(), late.Refusal)
		}
	}
	must(t, harness.Wait(time.Minute, "the torn transaction to be repeated", func() error {
		if !w.checker.SoFar().Has(checker.Duplicate) {
			return errors.New("the checker has seen no duplicate")
		}
		return nil
	}))
}
