package blackbox

import (
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// compressing connects a producer that leaves it to the broker to say what is too large.
func (w *world) compressing(codec kgo.CompressionCodec) *harness.Client {
	w.t.Helper()
	producer, err := harness.Connect(w.brokers, kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(4<<20))
	noError(w.t, err)
	w.t.Cleanup(producer.Close)
	return producer
}

func TestRecordThatFitsOnlyCompressedIsCopiedAndDeadLettered(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// LZ4 finds repeats, but cannot make use of a small alphabet.
	noise := make([]byte, 750_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	digits := hex.EncodeToString(noise)
	err := w.compressing(kgo.Lz4Compression()).Produce(addressed(w.topic("probe", 1), onPartition(0, digits))...)
	wantEqual(t, "the digits are too large under LZ4", errors.Is(err, kerr.MessageTooLarge), true)

	for name, large := range map[string]string{
		"repetitive": "[" + strings.Repeat(`{"sensor":"north","reading":12.5,"ok":true},`, 41_000) + "{}]",
		"zstd-only":  digits,
	} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			spec := configured(w.deadLettering(w.pipe(name, "puppet", 1)), "FAIL_ON=b@d")
			producer := w.compressing(kgo.ZstdCompression())
			for _, value := range []string{"before", large, large, "b@d " + large, "after"} {
				noError(t, producer.Produce(addressed(spec.Inputs[0], onPartition(0, value))...))
			}
			w.put(name, spec)
			w.waitFor(name, "to halt or finish", func(t harness.Transform) bool {
				return t.Status.State == "halted" || t.Status.RecordsIn == 5
			})
			w.wantValues(spec.Outputs[0], "before", large, large, "after")
			w.wantValues(spec.DeadLetterTopic, "b@d "+large)

			w.deploy(name, configured(spec, "FAIL_ON=nothing"))
			noError(t, w.host.API.Redrive(name))
			wantList(t, "the redriven output", w.waitRedriven(name, spec, 5)[4:], []string{"b@d " + large})
		})
	}
}
