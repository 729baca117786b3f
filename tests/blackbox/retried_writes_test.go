package blackbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// A broker takes any sequence number from a producer that it does not know yet. So when a first
// batch fails, as at a change of leader, a second that was on its way would be accepted without it.
func firstBatchTurnedAway(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "puppet", 1)
	out := w.topic("small", 1, "max.message.bytes=2000") // one record to a batch
	spec.Outputs = []string{out}
	w.send(out, "another producer's")
	w.deploy("t", spec)
	var batches atomic.Int32
	defer between.Alter(func(request kmsg.Request) bool {
		written := writeOf(request, out)
		if written == nil || batches.Add(1) > 1 {
			return false
		}
		written.Partition = 99
		return true
	})()
	defer between.AlterReplies(func(reply kmsg.Response) (changed bool) {
		if produced, is := reply.(*kmsg.ProduceResponse); is {
			for _, topic := range produced.Topics {
				if topic.Topic == out && topic.Partitions[0].Partition == 99 {
					topic.Partitions[0].Partition, topic.Partitions[0].ErrorCode = 0, kerr.NotLeaderForPartition.Code
					changed = true
				}
			}
		}
		return changed
	})()
	w.send(spec.Inputs[0], "!many 20 key=noise:1000")
	w.drain("t")
	w.wantValues(out, append([]string{"another producer's"}, numbered("", 20)...)...)
	wantEqual(t, "batches sent", batches.Load(), 21)
}

// The last release's client could store a batch twice, outside a transaction. Here the test writes the second copy.
func chunkOfAModuleStoredTwice(t *testing.T, w *world, between *proxy.Proxy) {
	const padding = 1 << 20
	customSection := slices.Concat(binary.AppendUvarint([]byte{0}, padding), make([]byte, padding))
	wasm := slices.Concat(guestBytes(t, "identity"), customSection)
	modules := w.internal("modules")
	copyFirstChunk := sync.OnceValue(func() error {
		return harness.Wait(harness.Patience, "a chunk to copy", func() error {
			stored, err := w.kafka.ReadCommitted(modules)
			if err != nil || len(stored) == 0 {
				return errors.Join(err, errors.New("there is none"))
			}
			return w.kafka.Produce(&kgo.Record{Topic: modules, Key: stored[0].Key, Value: stored[0].Value})
		})
	})
	var chunks atomic.Int32
	defer between.Alter(func(request kmsg.Request) bool {
		if writeOf(request, modules) != nil && chunks.Add(1) > 1 {
			_ = copyFirstChunk() // checked below
		}
		return false
	})()
	w.uploadAs("padded", wasm)
	noError(t, copyFirstChunk())
	stored := w.read(modules)
	wantEqual(t, "the second chunk's key", string(stored[1].Key), string(stored[0].Key))

	reply := w.wantStatus(200, "GET", "/v1/modules/padded/versions/1/wasm", nil)
	wantEqual(t, "the download is the upload", bytes.Equal(reply.Body, wasm), true)
}
