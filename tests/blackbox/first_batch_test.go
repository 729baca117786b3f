package blackbox

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/proxy"
)

// A broker takes any sequence number from a producer that it does not know yet. So when a first
// batch fails, as at a change of leader, the next is accepted, and librdkafka reports both as written.
func firstBatchTurnedAway(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "puppet", 1)
	// One record to a batch, since librdkafka sends another only while fewer than five are on their way.
	spec.Outputs = []string{w.topic("small", 1, "max.message.bytes=2000")}
	w.send(spec.Outputs[0], "another producer's")
	w.deploy("t", spec)
	topics, err := w.kafka.Admin.ListTopics(t.Context(), spec.Outputs[0])
	noError(t, err)
	out := topics[spec.Outputs[0]]
	var turnedAway atomic.Bool
	defer between.Alter(func(request kmsg.Request) bool {
		produce, is := request.(*kmsg.ProduceRequest)
		if !is || produce.Topics[0].Topic != out.Topic && produce.Topics[0].TopicID != out.ID || turnedAway.Swap(true) {
			return false
		}
		produce.Topics[0].Partitions[0].Partition = 99
		return true
	})()
	w.send(spec.Inputs[0], "!many 20 key=noise:1000")
	w.drain("t")
	wantEqual(t, "a batch was turned away", turnedAway.Load(), true)
	w.wantValues(out.Topic, append([]string{"another producer's"}, numbered("", 20)...)...)
}
