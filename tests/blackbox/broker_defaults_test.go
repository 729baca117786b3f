package blackbox

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// waitSweep returns once the broker has applied retention to every topic. It takes two sweeps to
// know that one has both begun and ended.
func (w *world) waitSweep() {
	w.t.Helper()
	doomed := w.topic("doomed", 1, "cleanup.policy=delete", "retention.ms=1")
	for range 2 {
		w.send(doomed, "expires")
		waitUntil(w.t, "a retention sweep", func() error {
			starts, err := w.kafka.Admin.ListStartOffsets(w.t.Context(), doomed)
			noError(w.t, err)
			return harness.Unless(starts[doomed][0].Offset == w.endsOf(doomed)[0][0])
		})
	}
}

func TestCreatedTopicsKeepRecordsWhateverTheBrokersDefaults(t *testing.T) {
	t.Parallel()
	kafka := ownKafka(t, harness.KafkaOptions{Settings: map[string]string{
		"log.cleanup.policy": "compact", "log.cleaner.delete.retention.ms": "1", "log.retention.ms": "1000", "log.retention.bytes": "1000",
		"log.message.timestamp.type": "LogAppendTime", "log.message.timestamp.before.max.ms": "60000",
		"message.max.bytes": "20000", "log.segment.bytes": "1048576", "compression.type": "uncompressed",
		"unclean.leader.election.enable": "true", "log.retention.check.interval.ms": "200", "log.initial.task.delay.ms": "0",
	}})
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	w := worldOn(t, kafka.Bootstrap(), kgo.ProducerBatchMaxBytes(4<<20))
	w.startHost()
	w.upload("puppet")
	unaltered := []string{
		"message.timestamp.type=CreateTime", "message.timestamp.before.max.ms=9223372036854775807",
		"compression.type=producer", "unclean.leader.election.enable=false",
	}
	kept := append([]string{"cleanup.policy=delete", "retention.ms=-1", "retention.bytes=-1"}, unaltered...)
	in := w.topic("in", 1, append(kept, "max.message.bytes=3000000", "segment.bytes=100000000")...)

	large := incompressible(2_500_000)
	good := []*kgo.Record{aged(oneMonth, "first"), aged(oneMonth, "same key"), {Value: []byte("no key")}, aged(oneMonth, large)}
	w.produce(in, good...)
	w.produce(in, aged(oneMonth, "!put k noise:500000"), &kgo.Record{Value: []byte("b@d " + large)})
	spec := configured(w.creating("t", "puppet", in), "FAIL_ON=b@d")
	spec.State = true
	w.deploy("t", spec)
	w.drain("t")
	w.wantStatus(201, "PUT", "/v1/topics/"+w.name("plain"), fields{})
	w.produce(w.name("plain"), aged(oneMonth, "by hand"))

	w.waitSweep()
	w.wantSettings(spec.Outputs[0], kept...)
	w.wantSettings(spec.DeadLetterTopic, kept...)
	w.wantSettings(w.name("plain"), kept...)
	w.wantSettings(w.changelogOf("t"), append(unaltered, "cleanup.policy=compact", "delete.retention.ms=86400000")...)
	w.wantValues(spec.Outputs[0], valuesOf(good)...)
	wantList(t, "the small outputs", spelledOut(w.read(spec.Outputs[0])[:3]), spelledOut(good[:3]))
	w.wantValues(spec.DeadLetterTopic, "b@d "+large)
	w.wantValues(w.name("plain"), "by hand")

	t.Log("the modules, the catalog and the state are still in Kafka")
	w.restartOnAnEmptyDisk()
	w.send(in, "!get k")
	w.drain("t")
	wantEqual(t, "the size of the stored value", len(w.read(spec.Outputs[0])[len(good)].Value), 500_000)
}
