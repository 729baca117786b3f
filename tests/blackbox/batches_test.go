package blackbox

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

var everyCodec = []kgo.CompressionCodec{
	kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
}

// readByLibrdkafka prints each committed record of a topic's partition 0.
const readByLibrdkafka = `
import sys
from confluent_kafka import Consumer, KafkaError, TopicPartition
consumer = Consumer({"bootstrap.servers": sys.argv[1], "group.id": sys.argv[2], "enable.partition.eof": True, "check.crcs": True})
consumer.assign([TopicPartition(sys.argv[2], 0, 0)])
while (record := consumer.poll()).error() is None:
    print(f"CreateTime:{record.timestamp()[1]}", record.key().decode(), (record.value() or b"null").decode(), sep="\t")
assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
`

// asPrinted is how Kafka's console consumer shows records.
func asPrinted(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("CreateTime:%d\t%s\t%s", r.Timestamp.UnixMilli(), r.Key, cmp.Or(string(r.Value), "null")))
	}
	return lines
}

func printedBy(t *testing.T, path string, args ...string) []string {
	t.Helper()
	return strings.Split(strings.TrimSuffix(mustSucceed(t, harness.Command{Path: path, Args: args}).Stdout, "\n"), "\n")
}

func (w *world) readByLibrdkafka(topic string) []string {
	python, err := harness.Python()
	noError(w.t, err)
	return printedBy(w.t, python, "-c", readByLibrdkafka, w.brokers, topic)
}

// kafkaJars is the folder of the brokers' release, which starting one has fetched.
func kafkaJars(t *testing.T) (cache, folder string) {
	userCache, err := os.UserCacheDir()
	noError(t, err)
	version := cmp.Or(os.Getenv("ICHIDO_TEST_KAFKA_VERSION"), "4.2.2")
	return cmp.Or(os.Getenv("ICHIDO_CACHE_DIR"), filepath.Join(userCache, "ichido")), filepath.Join("kafka", version, "libs")
}

// Five producers, one for each codec, keep transactions open across each other's, and abort a third.
func (w *world) writeTangledLog(topic string, random *rand.Rand) {
	var producers []*kgo.Client
	for i, codec := range everyCodec {
		producer, err := w.kafka.New(kgo.TransactionalID(fmt.Sprint(topic, i)), kgo.ProducerBatchCompression(codec))
		noError(w.t, err)
		defer producer.Close()
		noError(w.t, producer.BeginTransaction())
		producers = append(producers, producer)
	}
	for range 150 {
		var records []*kgo.Record
		for range 1 + random.IntN(40) {
			record := &kgo.Record{Topic: topic, Key: fmt.Append(nil, random.IntN(3000))}
			record.Timestamp = time.Now().Add(-time.Duration(random.IntN(1000)) * time.Second)
			for range random.IntN(3) * random.IntN(60) {
				record.Value = fmt.Append(record.Value, "word ", random.IntN(100_000))
			}
			records = append(records, record)
		}
		producer := producers[random.IntN(len(producers))]
		noError(w.t, producer.ProduceSync(w.t.Context(), records...).FirstErr())
		if random.IntN(2) == 0 {
			noError(w.t, producer.EndTransaction(w.t.Context(), random.IntN(3) > 0))
			noError(w.t, producer.BeginTransaction())
		}
	}
	for _, producer := range producers {
		noError(w.t, producer.EndTransaction(w.t.Context(), kgo.TryAbort))
	}
}

func TestLogIsReadAsOtherClientsReadIt(t *testing.T) {
	t.Parallel()
	kafka := ownKafka(t, harness.KafkaOptions{Settings: map[string]string{"log.cleaner.backoff.ms": "100"}})
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	w := worldOn(t, kafka.Bootstrap())
	// So little that most replies end in a cut batch.
	w.host = w.startHost("-X", "queued.max.messages.kbytes=32")
	w.upload("identity")
	in := w.topic("in", 1, "cleanup.policy=compact", "min.compaction.lag.ms=86400000", "min.cleanable.dirty.ratio=0")
	w.writeTangledLog(in, rand.New(rand.NewPCG(1, 2)))
	compare := func(name string) int {
		out := w.topic(name, 1)
		w.put(name, harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{out}})
		w.drain(name)
		copied := asPrinted(w.read(out))
		wantList(t, "the copy, beside what franz-go reads", copied, asPrinted(w.read(in)))
		wantList(t, "the copy, beside what librdkafka reads", copied, w.readByLibrdkafka(in))
		return len(copied)
	}
	whole := compare("whole")

	t.Log("and once it has been compacted")
	noError(t, w.kafka.SetTopicConfig(in, "segment.ms", "1"))
	w.produce(in, &kgo.Record{Key: []byte("the next segment's"), Timestamp: time.Now().Add(time.Minute)})
	noError(t, w.kafka.SetTopicConfig(in, "min.compaction.lag.ms", "0"))
	waitUntil(t, "the cleaner", func() error { return harness.Unless(len(w.read(in)) < whole) })
	compare("compacted")
}

func TestEveryCodecThatIsWrittenIsReadByOtherClients(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	in := w.topic("in", 1)
	var records []*kgo.Record
	for i := range 3000 {
		records = append(records, placedOn(0, fmt.Sprint(i), strings.Repeat(fmt.Sprint("value ", i), 30)))
	}
	w.produce(in, records...)
	var outputs []string
	for number, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		host := w.startHost("-X", "compression.type="+codec)
		w, out := w.via(host), w.topic(codec, 1)
		w.upload("identity")
		w.put(codec, harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{out}})
		w.drain(codec)
		w.stopHost(host)
		written := w.read(out)
		wantEqual(t, "the codec", int(written[0].Attrs.CompressionType()), number)
		wantList(t, codec+" read by franz-go", asPrinted(written), asPrinted(records))
		wantList(t, codec+" read by librdkafka", w.readByLibrdkafka(out), asPrinted(records))
		outputs = append(outputs, out)
	}
	cache, jars := kafkaJars(t)
	read := printedBy(t, "java", slices.Concat(
		[]string{"-cp", filepath.Join(cache, jars, "*"), "../stock/Read.java", w.brokers, fmt.Sprint(len(records))}, outputs)...)
	wantList(t, "all read by Java", read, slices.Repeat(asPrinted(records), len(outputs)))
}
