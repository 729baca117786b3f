package blackbox

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// spelledOut shows all of a record that must survive, keeping null and empty apart.
func spelledOut(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		line := fmt.Sprintf("at %d key %#v value %#v", r.Timestamp.UnixMilli(), r.Key, r.Value)
		for _, h := range r.Headers {
			line += fmt.Sprintf(" %q=%#v", h.Key, h.Value)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestRecordsSurviveUnchanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, guest := range append([]string{"identity"}, puppets...) {
		t.Run(guest, func(t *testing.T) {
			w := w.in(t)
			spec := w.pipe(guest, guest, 1)
			for _, topic := range slices.Concat(spec.Inputs, spec.Outputs) {
				noError(t, w.kafka.SetTopicConfig(topic, "retention.ms", "-1"))
			}
			empty, hour := []byte{}, time.Now().Add(-time.Hour)
			records := []*kgo.Record{
				{},
				{Key: empty, Value: empty},
				{Key: []byte("tombstone")},
				{Key: []byte{0, 0xff, 0xfe}, Value: []byte{0xc3, 0x28, 0}},
				{Value: []byte("an hour ago"), Timestamp: hour},
				{Value: []byte("out of order"), Timestamp: hour.Add(-time.Millisecond)},
				{Headers: []kgo.RecordHeader{
					{Key: "z", Value: []byte("1")}, {Key: "a"}, {Key: "z", Value: empty},
					{Key: "", Value: []byte{0xff}}, {Key: "名前", Value: []byte("一度")}, {Key: "z", Value: []byte("1")},
				}},
				{Value: []byte("1970"), Timestamp: time.UnixMilli(0), Headers: []kgo.RecordHeader{{Key: "a\x00b"}}},
				{Headers: []kgo.RecordHeader{{Key: "bad\xffname", Value: []byte("v")}}},
			}
			w.produce(spec.Inputs[0], records...)
			w.put(guest, spec)
			w.drain(guest)
			records[len(records)-1].Headers[0].Key = "bad\ufffdname"
			wantList(t, "the output", spelledOut(w.read(spec.Outputs[0])), spelledOut(records))
		})
	}
}

// inPieces compresses each third of a batch alone, as a producer that works in parallel may.
type inPieces struct{ kgo.Compressor }

func (c inPieces) Compress(dst *bytes.Buffer, batch []byte, flags ...kgo.CompressFlag) (joined []byte, codec kgo.CompressionCodecType) {
	for piece := range slices.Chunk(batch, len(batch)/3+1) {
		piece, codec = c.Compressor.Compress(new(bytes.Buffer), piece, flags...)
		dst.Write(piece)
	}
	return dst.Bytes(), codec
}

// The broker takes these two codecs in pieces, and refuses the others.
func TestBatchCompressedInPiecesIsReadWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for name, codec := range map[string]kgo.CompressionCodec{"gzip": kgo.GzipCompression(), "zstd": kgo.ZstdCompression()} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			spec := w.pipe(name, "identity", 1)
			compressor, err := kgo.DefaultCompressor(codec)
			noError(t, err)
			producer, err := harness.Connect(w.brokers, kgo.WithCompressor(inPieces{compressor}))
			noError(t, err)
			defer producer.Close()
			values := numbered(strings.Repeat(name, 100), 20)
			noError(t, producer.Produce(addressed(spec.Inputs[0], onPartition(0, values...))...))
			wantEqual(t, "the input is compressed", w.read(spec.Inputs[0])[0].Attrs.CompressionType() != 0, true)
			w.send(spec.Inputs[0], "last")
			w.put(name, spec)
			w.drain(name)
			w.wantValues(spec.Outputs[0], append(values, "last")...)
		})
	}
}

func TestKeysLandWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	const partitions = 7
	w := newWorld(t)
	w.upload("identity")
	in, out := w.topic("in", 9), w.topic("out", partitions)
	// Hashes from the unit tests of Apache Kafka's own murmur2. They anchor franz-go's version,
	// which places the random keys.
	java := map[string]int32{
		"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536, "abc": 479470107,
	}
	records := []*kgo.Record{{Key: []byte{}}}
	for key := range java {
		records = append(records, &kgo.Record{Key: []byte(key)})
	}
	random := rand.NewChaCha8([32]byte{})
	for length := range 300 {
		key := make([]byte, 1+length%23)
		_, _ = random.Read(key)
		records = append(records, &kgo.Record{Key: key})
	}
	records = append(records, onPartition(8, numbered("keyless", 20)...)...)
	w.produce(in, records...)
	w.put("t", harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{out}})
	w.drain("t")

	outputs := w.read(out)
	wantEqual(t, "records out", len(outputs), len(records))
	murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic(out)
	for _, r := range outputs {
		want := int32(8 % partitions) // without a key, the input's partition is followed
		if hash, known := java[string(r.Key)]; known {
			want = (hash & 0x7fffffff) % partitions
		} else if r.Key != nil {
			want = int32(murmur2.Partition(r, partitions))
		}
		wantEqual(t, fmt.Sprintf("the partition of key %#v", r.Key), r.Partition, want)
	}
}

// The broker takes a record with this many headers, but librdkafka could not read a copy of it.
func TestUnreadableRecordHaltsItsPartition(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 2)
	spec.OnError = "skip" // it is not the guest's failure, so this must not pass over it
	in, out := spec.Inputs[0], spec.Outputs[0]
	unreadable := &kgo.Record{Value: []byte("crowded"), Headers: make([]kgo.RecordHeader, 100_001)}
	w.produce(in, slices.Insert(onPartition(0, "before", "after"), 1, unreadable)...)
	w.put("t", spec)
	w.waitHalt("t", "record-unreadable")
	w.produce(in, onPartition(1, "elsewhere")...)
	w.waitRecords(out, 2)
	w.waitOffsets("t", 1, 1)

	w.pauseAndReset("t", harness.Reset{Offsets: []harness.Offset{{Topic: in, Offset: 2}}})
	w.drain("t")
	wantInAnyOrder(t, "the outputs", valuesOf(w.read(out)), []string{"after", "before", "elsewhere"})
}
