package blackbox

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// One broker serves these cases. It has a proxy towards the hosts, and another towards its controller.
func TestProgressOnADifficultBroker(t *testing.T) {
	t.Parallel()
	between, toController := proxy.New(), proxy.New()
	t.Cleanup(between.Close)
	t.Cleanup(toController.Close)
	kafka, proxied, err := between.NewKafka(harness.KafkaOptions{Dir: t.TempDir(), Settings: map[string]string{
		"group.min.session.timeout.ms": "10000",
		"broker.heartbeat.interval.ms": "100",
	}})
	noError(t, err)
	broker := kafka.Brokers[0]
	relay, err := toController.Forward(harness.Loopback(broker.ControllerPort))
	noError(t, err)
	broker.Args[slices.Index(broker.Args, "--voters")+1] = "1@" + relay
	killAtEnd(t, broker.Process)
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	start := func(t *testing.T, flags ...string) *world {
		w := worldOn(t, kafka.Bootstrap())
		noError(t, w.newHost(harness.HostOptions{Brokers: proxied, Flags: flags}).Restart())
		return w
	}
	acceptedSession := []string{"-X", "session.timeout.ms=10000"}

	t.Run("higher minimum session time-out", func(t *testing.T) { sessionTimeOutIsAdaptedTo(start(t)) })
	t.Run("lasting errors", func(t *testing.T) { lastingErrorsAreShown(start(t, acceptedSession...), between) })
	t.Run("redrive from many partitions", func(t *testing.T) { lettersAreReadOnceForAllPartitions(start(t, acceptedSession...), between) })
	t.Run("only broker fenced", func(t *testing.T) { hostOutlivesAFencedBroker(start(t, acceptedSession...), toController) })
}

func sessionTimeOutIsAdaptedTo(w *world) {
	spec := w.pipe("t", "identity", 1)
	w.send(spec.Inputs[0], "a")
	w.deploy("t", spec)
	w.drain("t")
	w.wantValues(spec.Outputs[0], "a")
}

// Each transform meets one kind of request that is refused for as long as the test likes.
func lastingErrorsAreShown(w *world, between *proxy.Proxy) {
	// The third failure in a row is shown, and more transactions may begin before the test sees it.
	const noSuchPartition, patientAttempts = 999, 6
	specs := map[string]harness.Spec{}
	for _, name := range []string{"commit", "join", "offsets"} {
		specs[name] = w.pipe(name, "identity", 1)
	}
	of := func(name, id string) bool { return strings.HasPrefix(id, w.internal(name+".")) }
	var attempts, lastEpoch atomic.Int32
	lastEpoch.Store(-1)
	stopAltering := between.Alter(func(request kmsg.Request) bool {
		switch request := request.(type) {
		case *kmsg.TxnOffsetCommitRequest:
			if of("commit", request.Group) {
				if epoch := int32(request.ProducerEpoch); lastEpoch.Swap(epoch) != epoch {
					attempts.Add(1)
				}
				request.Topics[0].Partitions[0].Partition = noSuchPartition
				return true
			}
		case *kmsg.JoinGroupRequest:
			if of("join", request.Group) {
				request.SessionTimeoutMillis = 1
				return true
			}
		}
		return false
	})
	defer stopAltering()
	release := between.Stall(func(request kmsg.Request) bool {
		fetch, is := request.(*kmsg.OffsetFetchRequest)
		return is && (of("offsets", fetch.Group) || len(fetch.Groups) > 0 && of("offsets", fetch.Groups[0].Group))
	})
	defer release()

	began := time.Now()
	for name, spec := range specs {
		w.send(spec.Inputs[0], "a")
		w.put(name, spec)
	}
	for _, name := range []string{"commit", "offsets", "join"} {
		problem := w.waitProblem(name, "kafka-unavailable")
		w.t.Logf("%s, by %s: %s", name, time.Since(began).Round(time.Millisecond), problem.Message)
		if name == "commit" && attempts.Load() > patientAttempts {
			w.t.Errorf("the problem was shown only at transaction %d", attempts.Load())
		}
	}

	stopAltering()
	release()
	for name, spec := range specs {
		w.drain(name)
		w.waitState(name, "running")
		w.wantValues(spec.Outputs[0], "a")
	}
}

func lettersAreReadOnceForAllPartitions(w *world, between *proxy.Proxy) {
	const partitions, letters = 300, 600
	w.upload("puppet")
	spec := harness.Spec{Module: "puppet", Inputs: []string{w.topic("in", partitions)}, Outputs: []string{w.topic("out", 1)}}
	spec = configured(w.deadLettering(spec), "SCRIPT=fail")
	var records []*kgo.Record
	for i := range letters {
		records = append(records, roundRobin(partitions)(i))
	}
	w.produce(spec.Inputs[0], records...)
	w.put("t", spec)
	w.drain("t")
	w.deploy("t", configured(spec, "SCRIPT=pass"))

	id := w.topicID(spec.DeadLetterTopic)
	var readings atomic.Int32
	defer between.Alter(func(request kmsg.Request) bool {
		if fetch := fetchOf(request, id); fetch != nil && fetch.FetchOffset == 0 {
			readings.Add(1)
		}
		return false
	})()
	began := time.Now()
	noError(w.t, w.host.API.Redrive("t"))
	wantInAnyOrder(w.t, "the outputs", valuesOf(w.waitRecords(spec.Outputs[0], letters)), numbered("", letters))
	w.t.Logf("%d letters from %d partitions in %s", letters, partitions, time.Since(began).Round(time.Millisecond))
	if count := readings.Load(); count == 0 || count > partitions/10 {
		w.t.Errorf("the letters were read %d times", count)
	}
}
