package blackbox

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// One broker serves the cases that need a proxy between it and the host.
func TestBehindAProxy(t *testing.T) {
	t.Parallel()
	between := proxy.New()
	t.Cleanup(between.Close)
	// The broker never times a transaction out, so one that ends was ended by a host.
	settings := map[string]string{"transaction.abort.timed.out.transaction.cleanup.interval.ms": "3600000"}
	kafka, proxied, err := between.NewKafka(harness.KafkaOptions{Dir: t.TempDir(), Settings: settings})
	noError(t, err)
	killAtEnd(t, kafka.Brokers[0].Process)
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())

	for name, test := range map[string]func(*testing.T, *world, *proxy.Proxy){
		"late answer to a commit":           lateAnswerToACommit,
		"unanswered offsets while stopping": unansweredOffsetsWhileStopping,
		"stop while joining":                stopWhileJoining,
		"unanswered search by time":         unansweredSearchByTime,
		"unanswered offsets at a reset":     unansweredOffsetsAtAReset,
		"first batch turned away":           firstBatchTurnedAway,
		"chunk of a module stored twice":    chunkOfAModuleStoredTwice,
		"stale end of a changelog":          staleEndOfAChangelog,
		"input with a record waiting":       inputWithARecordWaitingIsNotSilent,
		"outage of a leader":                leadersOutageIsNotSilence,
		"host that is late for a reset":     hostThatIsLateForAReset,
		"stale end of the receipts":         staleEndOfTheReceipts,
		"stale end of the catalog":          staleEndOfTheCatalog,
		"stale denial of an offset":         staleDenialOfAnOffset,
		"stale denial of a new topic":       staleDenialOfANewTopic,
		"commit forgotten for a while":      commitForgottenForAWhile,
		"commit forgotten for good":         commitForgottenForGood,
		"call that outlasts a transaction":  callThatOutlastsATransaction,
		"outage as a candidate starts":      outageAsACandidateStarts,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, kafka.Bootstrap())
			options := harness.HostOptions{
				Brokers: proxied,
				Flags:   []string{"--shutdown-seconds", "100"},
				Env:     []string{"ICHIDO_LINGER_AT=after-failed-commit"},
			}
			noError(t, w.newHost(options).Restart())
			test(t, w, between)
		})
	}
}

// writeOf returns what a request writes to a topic's first partition, or nil if it does not write to the topic.
func writeOf(request kmsg.Request, name string) *kmsg.ProduceRequestTopicPartition {
	if produce, is := request.(*kmsg.ProduceRequest); is {
		for _, topic := range produce.Topics {
			if topic.Topic == name {
				return &topic.Partitions[0]
			}
		}
	}
	return nil
}

// fetchOf returns what a request asks of a topic's first partition, or nil if it does not fetch the topic.
func fetchOf(request kmsg.Request, topicID [16]byte) *kmsg.FetchRequestTopicPartition {
	if fetch, is := request.(*kmsg.FetchRequest); is {
		for _, topic := range fetch.Topics {
			if topic.TopicID == topicID {
				return &topic.Partitions[0]
			}
		}
	}
	return nil
}
