package blackbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// A broker takes any sequence number from a producer that it does not know yet. So when a first
// batch fails, as at a change of leader, the next is accepted, and librdkafka reports both as written.
func firstBatchTurnedAway(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "puppet", 1)
	// One record to a batch, since librdkafka sends another only while fewer than five are on their way.
	out := w.topic("small", 1, "max.message.bytes=2000")
	spec.Outputs = []string{out}
	w.send(out, "another producer's")
	w.deploy("t", spec)
	isOutput := w.writesTo(out)
	// Told of the first batch before it had sent the second, librdkafka would retry in order.
	release := between.Stall(isOutput)
	defer release()
	var batches atomic.Int32
	defer between.Alter(func(request kmsg.Request) bool {
		if !isOutput(request) {
			return false
		}
		if batches.Add(1) > 1 {
			release()
			return false
		}
		request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Partition = 99
		return true
	})()
	w.send(spec.Inputs[0], "!many 20 key=noise:1000")
	w.drain("t")
	w.wantValues(out, append([]string{"another producer's"}, numbered("", 20)...)...)
	wantContains(t, "the host's log", w.host.Log(), "the broker never confirmed")
}

// Outside a transaction, librdkafka mends a broken sequence by sending batches again under a new
// epoch, and the broker stores them again. Here the test writes the second copy.
func chunkOfAModuleStoredTwice(t *testing.T, w *world, between *proxy.Proxy) {
	const padding = 1 << 20
	customSection := slices.Concat(binary.AppendUvarint([]byte{0}, padding), make([]byte, padding))
	wasm := slices.Concat(guestBytes(t, "identity"), customSection)
	modules := w.internal("modules")
	isChunk := w.writesTo(modules)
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
		if isChunk(request) && chunks.Add(1) > 1 {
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
