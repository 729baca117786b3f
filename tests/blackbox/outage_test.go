package blackbox

import (
	"errors"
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
