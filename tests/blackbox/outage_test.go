package blackbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"ichido/tests/harness"
)

func TestHostOutlivesKafka(t *testing.T) {
	t.Parallel()
	kafka := ownKafka(t, harness.KafkaOptions{})
	w := worldOn(t, kafka.Bootstrap())

	t.Log("a host started before Kafka answers, stops when asked, and waits")
	host := w.newHost(harness.HostOptions{})
	for range 2 {
		if host.Running() {
			w.stopHost(host)
		}
		noError(t, host.Start())
		noError(t, host.WaitHealthy())
		wantProblem(t, w.request("GET", "/readyz", nil).Problem(), 503, "kafka-unavailable")
	}
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	noError(t, host.WaitReady())

	spec := w.pipe("t", "identity", 2)
	leaver := w.startHost("--shutdown-seconds", "2")
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	w.produce(spec.Inputs[0], append(onPartition(0, numbered("a", 5000)...), onPartition(1, numbered("b", 5000)...)...)...)

	t.Log("with Kafka down, reads are answered, writes are refused, and SIGTERM works")
	kafka.Kill()
	waitUntil(t, "the host to notice", func() error {
		cluster, err := host.API.Cluster()
		if err == nil && cluster.Kafka.OK {
			err = errors.New("it says that Kafka is fine")
		}
		return err
	})
	wantEqual(t, "/healthz", w.request("GET", "/healthz", nil).Status, 200)
	wantProblem(t, w.request("GET", "/readyz", nil).Problem(), 503, "kafka-unavailable")
	w.waitProblem("t", "kafka-unavailable")
	_, err := host.API.Upload("late", guestBytes(t, "identity"))
	wantProblem(t, err, 503, "kafka-unavailable")
	_, err = leaver.Terminate(30 * time.Second)
	noError(t, err)

	t.Log("with Kafka back, the remaining host carries on by itself")
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	noError(t, host.WaitReady())
	w.produce(spec.Inputs[0], append(onPartition(0, "after"), onPartition(1, "after")...)...)
	w.drain("t")
	w.waitState("t", "running")
	w.wantCopy(spec.Inputs[0], spec.Outputs[0])
}

// librdkafka's admin client uses freed memory when a coordinator appears after a request for it has
// timed out. Here none can exist until the test creates the offsets topic.
func TestHostOutlivesALateGroupCoordinator(t *testing.T) {
	t.Parallel()
	kafka := ownKafka(t, harness.KafkaOptions{Settings: map[string]string{"offsets.topic.replication.factor": "2"}})
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	w := worldOn(t, kafka.Bootstrap())
	w.startHost()
	spec, doomed := w.pipe("t", "identity", 1), w.pipe("doomed", "identity", 1)
	doomed.State = true
	w.put("t", spec)
	w.put("doomed", doomed)
	noError(t, w.host.API.Delete("doomed"))
	_, err := w.host.API.Offsets("t")
	wantProblem(t, err, 503, "kafka-unavailable")

	noError(t, w.kafka.CreateTopic("__consumer_offsets", 1, "cleanup.policy=compact"))
	// A new connection is what makes the client look again.
	kafka.Kill()
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	noError(t, w.host.WaitReady())
	w.send(spec.Inputs[0], "a")
	w.drain("t")
	w.waitOffsets("t", 1)
	waitUntil(t, "the changelog, which goes after its group, to be deleted", func() error {
		topics, err := w.kafka.Topics(w.internal("doomed"))
		if err == nil && len(topics) > 0 {
			err = fmt.Errorf("%s remains", topics[0])
		}
		return err
	})
}

// threeBrokers is for tests that run alone, since it is heavy.
func threeBrokers(t *testing.T, settings map[string]string) (*harness.Kafka, *world) {
	kafka := ownKafka(t, harness.KafkaOptions{Nodes: 3, Heap: "256m", Settings: settings})
	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	return kafka, worldOn(t, kafka.Bootstrap())
}

// unreplicatedTopic creates a topic with one partition and one replica. The function that it returns
// kills that replica's broker, and waits until the partition has no leader.
func (w *world) unreplicatedTopic(kafka *harness.Kafka) (topic string, killLeader func()) {
	topic = w.name("one-replica")
	_, err := w.kafka.Admin.CreateTopic(w.t.Context(), 1, 1, map[string]*string{"min.insync.replicas": new("1")}, topic)
	noError(w.t, err)
	noError(w.t, w.kafka.WaitForTopic(topic, 1))
	leader := func() int32 {
		topics, _ := w.kafka.Admin.ListTopics(w.t.Context(), topic)
		return topics[topic].Partitions[0].Leader
	}
	broker := kafka.Brokers[leader()-1]
	return topic, func() {
		broker.Kill()
		waitUntil(w.t, topic+" to have no leader", func() error { return harness.Unless(leader() == -1) })
	}
}

// A broker with KAFKA-20734 never writes the abort marker, and the next commit takes in the aborted
// record. So this also guards the choice of the default Kafka release.
func TestTransactionAbortedWhileItsOutputHasNoLeader(t *testing.T) {
	kafka, w := threeBrokers(t, nil)
	host := w.newHost(harness.HostOptions{Env: []string{"ICHIDO_CRASH_AT=after-produce"}})
	noError(t, host.Restart())
	spec := w.pipe("t", "identity", 1)
	out, killLeader := w.unreplicatedTopic(kafka)
	spec.Outputs = []string{out}
	id := w.deploy("t", spec).Status.Group + "." + hostID(t, host) + ".0"

	w.send(spec.Inputs[0], "once")
	_, err := host.WaitExit(harness.Patience)
	noError(t, err)
	killLeader()
	waitUntil(t, "the transaction to time out", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		// A client that has been told of the dead broker as coordinator keeps dialling it.
		fresh, err := harness.Connect(w.brokers)
		noError(t, err)
		defer fresh.Close()
		found, err := fresh.Admin.DescribeTransactions(ctx, id)
		return errors.Join(err, harness.Unless(strings.HasSuffix(found[id].State, "Abort")))
	})

	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	host.Env = nil
	noError(t, host.Restart())
	w.drain("t")
	w.wantValues(out, "once")
}

func TestWhileOneBrokerIsDown(t *testing.T) {
	kafka, w := threeBrokers(t, map[string]string{"default.replication.factor": "2", "min.insync.replicas": "1"})
	w.startHost()
	spec := w.pipe("t", "identity", 1)
	stranded, killLeader := w.unreplicatedTopic(kafka)
	spec.Inputs = append(spec.Inputs, stranded)
	w.deploy("t", spec)
	w.send(stranded, "before")
	w.drain("t")

	t.Log("an input with no leader hides only its own lag")
	killLeader()
	w.send(spec.Inputs[0], "meanwhile")
	w.waitFor("t", "to know the end of only the input that has a leader", func(t harness.Transform) bool {
		known := map[string]bool{}
		for _, p := range t.Status.Partitions {
			known[p.Topic] = p.End != nil && *p.End == 1
		}
		return known[spec.Inputs[0]] && !known[stranded] && t.Status.Lag == nil
	})
	w.waitRecords(spec.Outputs[0], 2)

	t.Log("new topics still get three replicas, which is more than the brokers' default")
	stateful := w.creating("stateful", "identity", w.topic("stateful-in", 1))
	stateful.State = true
	w.deploy("stateful", stateful)
	for _, topic := range []string{w.changelogOf("stateful"), stateful.Outputs[0], stateful.DeadLetterTopic} {
		topics, err := w.kafka.Admin.ListTopics(t.Context(), topic)
		noError(t, err)
		wantEqual(t, "the replicas of "+topic, len(topics[topic].Partitions[0].Replicas), 3)
		w.wantSettings(topic, "min.insync.replicas=2")
	}

	noError(t, kafka.Start())
	noError(t, kafka.WaitReady())
	w.send(stranded, "after")
	w.drain("t")
	w.wantValues(spec.Outputs[0], "before", "meanwhile", "after")
}
