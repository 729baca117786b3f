package blackbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// A broker loses the end of its log, as in a power cut, and takes other records at the same offsets.
func TestLogThatWasCutBackHaltsItsPartition(t *testing.T) {
	t.Parallel()
	kafka := ownKafka(t, harness.KafkaOptions{})
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	w := worldOn(t, kafka.Bootstrap())
	w.host = w.startHost()
	spec := w.pipe("t", "identity", 1)
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.send(in, "kept")
	segments, err := filepath.Glob(filepath.Join(kafka.Brokers[0].DataDir, "*", in+"-0", "*.log"))
	noError(t, err)
	wantEqual(t, "the segments", len(segments), 1)
	kept, err := os.Stat(segments[0])
	noError(t, err)
	w.send(in, "lost", "lost")
	w.put("t", spec)
	w.drain("t")
	w.stopHost(w.host)

	kafka.Kill()
	noError(t, os.Truncate(segments[0], kept.Size()))
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	// After a crash, a lone broker of 3.9 leads on under the same epoch. A clean stop gives it a new one.
	_, err = kafka.Brokers[0].Terminate(harness.Patience)
	noError(t, err)
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	w = worldWithClient(w)
	w.send(in, "new 1", "new 2", "new 3")
	rewritten := w.read(in)
	wantEqual(t, "the new records have a later leader epoch", rewritten[1].LeaderEpoch > rewritten[0].LeaderEpoch, true)
	noError(t, w.host.Restart())
	wantContains(t, "the halt", w.waitHalt("t", "offset-out-of-range").Halt.Message, "truncated to offset 1")
	w.wantValues(out, "kept", "lost", "lost")

	w.pauseAndReset("t", harness.Reset{Offsets: []harness.Offset{{Topic: in, Offset: 1}}})
	w.drain("t")
	w.wantValues(out, "kept", "lost", "lost", "new 1", "new 2", "new 3")
}

// worldWithClient has a producer that the broker has not seen, and so has not forgotten.
func worldWithClient(w *world) *world {
	fresh := w.via(w.host)
	client, err := harness.Connect(w.brokers)
	noError(w.t, err)
	w.t.Cleanup(client.Close)
	fresh.kafka = client
	return fresh
}

func TestHostInARackReadsFromTheFollowerThere(t *testing.T) {
	t.Parallel()
	between := proxy.New()
	t.Cleanup(between.Close)
	kafka, proxied, err := between.NewKafka(harness.KafkaOptions{Dir: t.TempDir(), Nodes: 3, Settings: map[string]string{
		"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
	}, PerNode: func(b *harness.Broker) map[string]string {
		return map[string]string{"broker.rack": fmt.Sprint("rack-", b.ID)}
	}})
	noError(t, err)
	for _, broker := range kafka.Brokers {
		killAtEnd(t, broker.Process)
	}
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	w := worldOn(t, kafka.Bootstrap())
	noError(t, w.newHost(harness.HostOptions{Brokers: proxied, Flags: []string{"-X", "client.rack=rack-2"}}).Restart())
	spec := w.pipe("t", "identity", 3)
	in, id := spec.Inputs[0], w.topicID(spec.Inputs[0])
	var referrals atomic.Int32
	defer between.AlterReplies(func(reply kmsg.Response) bool {
		if fetch, is := reply.(*kmsg.FetchResponse); is {
			for _, topic := range fetch.Topics {
				isReferred := func(p kmsg.FetchResponseTopicPartition) bool { return p.PreferredReadReplica == 2 }
				if topic.TopicID == id && slices.ContainsFunc(topic.Partitions, isReferred) {
					referrals.Add(1)
				}
			}
		}
		return false
	})()
	w.deploy("t", spec)
	for i := range 30 {
		w.produce(in, roundRobin(3)(i))
	}
	w.drain("t")
	w.wantCopy(in, spec.Outputs[0])
	wantEqual(t, "a leader has sent the host to the follower", referrals.Load() > 0, true)

	t.Log("without the follower, it goes back to the leaders")
	kafka.Brokers[1].Kill()
	for i := range 30 {
		w.produce(in, roundRobin(3)(30+i))
	}
	w.drain("t")
	w.wantCopy(in, spec.Outputs[0])
}

// Under the second transaction protocol, each commit takes one of a producer id's 32,767 epochs.
func TestCommitsGoOnAcrossTheEndOfTheEpochs(t *testing.T) {
	t.Parallel()
	const version, commits = "4.2.2", 30
	kafka := ownKafka(t, harness.KafkaOptions{Version: version})
	startRelease(t, kafka, version)
	w := worldOn(t, kafka.Bootstrap())
	w.host = w.startHost()
	spec := w.counterSpec(1)
	id := w.deploy("t", spec).Status.Group + "." + hostID(t, w.host) + ".0"
	w.stopHost(w.host)

	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, 10_000
	var last kmsg.InitProducerIDResponse
	for last.ProducerEpoch < 32_767-commits/2 {
		reply, err := request.RequestWith(t.Context(), w.kafka.Raw)
		noError(t, err)
		if reply.ErrorCode != kerr.ConcurrentTransactions.Code {
			noError(t, kerr.ErrorForCode(reply.ErrorCode))
			last = *reply
		}
	}
	noError(t, w.host.Restart())
	var want []string
	for i := range commits {
		w.produce(spec.Inputs[0], keyed("k", ""))
		w.drain("t")
		want = append(want, fmt.Sprint(i+1))
	}
	w.wantValues(spec.Outputs[0], want...)
	outputs := w.read(spec.Outputs[0])
	wantEqual(t, "the first output's producer id", outputs[0].ProducerID, last.ProducerID)
	wantEqual(t, "the last output has another", outputs[commits-1].ProducerID != last.ProducerID, true)
	wantAbsent(t, "the host's log", w.host.Log(), "starting again")
}
