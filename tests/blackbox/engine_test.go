package blackbox

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestGuestSeesItsRecordAndSteersItsOutputs(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 2, func(t *testing.T, w *world, spec harness.Spec) {
		name := spec.Module
		in2, out2 := w.topic(name+"-in2", 2), w.topic(name+"-out2", 3, "retention.ms=-1")
		spec.Inputs, spec.Outputs = append(spec.Inputs, in2), append(spec.Outputs, out2)
		spec.Config = map[string]string{"COLOUR": "青"}
		w.send(spec.Inputs[0], "!drop", "!config COLOUR", "!many 3", "!emit topic="+out2+" partition=2 timestamp=1234 value=steered")
		w.produce(in2, onPartition(1, "!drop")[0], &kgo.Record{Partition: 1, Value: []byte("!echo"), Timestamp: time.UnixMilli(5678)})
		w.put(name, spec)
		w.drain(name)

		outputs := w.read(spec.Outputs[0])
		wantEqual(t, "records out", len(outputs), 5)
		wantList(t, "the first input's", valuesOf(outputs[:4]), []string{"青", "0", "1", "2"})
		type echo struct {
			Topic, Value                 string
			Partition, Offset, Timestamp int
		}
		var seen echo
		noError(t, json.Unmarshal(outputs[4].Value, &seen))
		wantEqual(t, "what the guest saw", seen, echo{in2, hex.EncodeToString([]byte("!echo")), 1, 1, 5678})
		w.wantValues(out2, "steered")
		steered := w.read(out2)[0]
		wantEqual(t, "its partition", steered.Partition, 2)
		wantEqual(t, "its timestamp", steered.Timestamp.UnixMilli(), 1234)
		wantEqual(t, "it is transactional", steered.Attrs.IsTransactional(), true)
	})
}

func TestOutputsLettersAndOffsetsCommitTogether(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	host := w.newHost(harness.HostOptions{Env: []string{"ICHIDO_CRASH_AT=after-send-offsets"}})
	noError(t, host.Restart())
	spec := w.deadLettering(w.pipe("t", "puppet", 1))
	spec.Outputs = append(spec.Outputs, w.topic("audit", 1))
	w.deploy("t", spec)
	w.send(spec.Inputs[0], "!emit value=main; emit value=copy topic="+spec.Outputs[1], "!fail")
	_, err := host.WaitExit(harness.Patience)
	noError(t, err)

	host.Env = nil
	noError(t, host.Restart())
	w.drain("t")
	w.wantValues(spec.Outputs[0], "main")
	w.wantValues(spec.Outputs[1], "copy")
	w.wantValues(spec.DeadLetterTopic, "!fail")
}

func TestHaltStopsOnePartitionJustBeforeTheRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 2)
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.send(in, "a", "b", "!pass; fail no luck", "c")
	w.put("t", spec)
	wantHalted := func() {
		t.Helper()
		halted := w.waitHalt("t", "record-failed")
		wantEqual(t, "where", []int64{int64(halted.Partition), halted.Halt.Offset}, []int64{0, 2})
		wantEqual(t, "why", []string{halted.Halt.Kind, halted.Halt.Message}, []string{"error", "no luck"})
		w.waitFor("t", "to show the halted partition's lag", func(t harness.Transform) bool {
			return t.Status.State == "halted" && t.Status.Lag != nil && *t.Status.Lag == 2
		})
	}
	wantHalted()
	w.produce(in, onPartition(1, "other partition")...)
	w.waitRecords(out, 3)
	w.stopHost(w.host)
	noError(t, w.host.Restart())
	wantHalted()
	w.wantValues(out, "a", "b", "other partition")

	spec.Config = map[string]string{"OBEY": "no"}
	w.deploy("t", spec)
	w.drain("t")
	w.wantValues(out, "a", "b", "!pass; fail no luck", "c", "other partition")
}

func TestDeadLetterHoldsTheRecordAndItsCause(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.deadLettering(w.pipe("t", "puppet", 2))
	began, longAgo := time.Now().Truncate(time.Millisecond), time.Now().Add(-72*time.Hour)
	w.produce(spec.Inputs[0], onPartition(1, "good")[0], &kgo.Record{
		Partition: 1, Key: []byte{0xff}, Value: []byte("!fail no luck"), Timestamp: longAgo,
		Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("1")}},
	})
	id := w.put("t", spec).ID
	w.drain("t")

	w.wantValues(spec.DeadLetterTopic, "!fail no luck")
	letter := w.read(spec.DeadLetterTopic)[0]
	wantEqual(t, "the key", letter.Key, []byte{0xff})
	wantEqual(t, "it bears the current time", letter.Timestamp.Before(began), false)
	wantEqual(t, "the first header", letter.Headers[0], kgo.RecordHeader{Key: "trace", Value: []byte("1")})
	for name, want := range map[string]string{
		"topic": spec.Inputs[0], "partition": "1", "offset": "1", "timestamp": strconv.FormatInt(longAgo.UnixMilli(), 10),
		"kind": "error", "message": "no luck", "transform": "t", "transform-id": id, "version": "1",
	} {
		wantEqual(t, name, headerOf(letter, "ichido.error."+name), want)
	}
}

func TestDeadLetterThatCannotBeWrittenHalts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.deadLettering(w.pipe("t", "puppet", 1), "max.message.bytes=5000")
	bad := "!fail; " + incompressible(20000)
	w.send(spec.Inputs[0], "a", bad, "b")
	w.put("t", spec)
	wantEqual(t, "the offset", w.waitHalt("t", "dead-letter-failed").Halt.Offset, 1)
	w.wantValues(spec.Outputs[0], "a")

	noError(t, w.kafka.SetTopicConfig(spec.DeadLetterTopic, "max.message.bytes", "100000"))
	w.cli("pause", "t")
	w.cli("resume", "t")
	w.drain("t")
	w.wantValues(spec.Outputs[0], "a", "b")
	w.wantValues(spec.DeadLetterTopic, bad)
}

func TestSkipIsCountedAndLogged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	spec.OnError = "skip"
	w.send(spec.Inputs[0], "a", "!pass; fail no luck", "!many 2")
	w.put("t", spec)
	status := w.drain("t").Status
	w.wantValues(spec.Outputs[0], "a", "0", "1")
	wantEqual(t, "in, out and errors", []int64{status.RecordsIn, status.RecordsOut, status.Errors}, []int64{3, 3, 1})
	w.waitLogged("t", "no luck")
}

func TestTransactionalInputAndItsLag(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 2) // partition 1 stays empty
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.put("t", spec)
	wantNoLag := func() {
		t.Helper()
		w.drain("t")
		group := w.waitFor("t", "to have no lag", func(t harness.Transform) bool {
			return t.Status.Lag != nil && *t.Status.Lag == 0
		}).Status.Group
		// Kafka's own tools must agree.
		committed, err := w.kafka.Admin.FetchOffsets(kadm.RequireStable(context.Background()), group)
		noError(t, err)
		ends, err := w.kafka.EndOffsets(in)
		noError(t, err)
		wantEqual(t, "the group's offset", committed[in][0].At, ends[0])
	}
	noError(t, w.begin(in, onPartition(0, "committed")...).Commit())
	w.waitRecords(out, 1)
	w.read(in) // returns once the marker is written
	wantNoLag()

	open := w.begin(in, onPartition(0, "slow")...)
	noError(t, w.begin(in, onPartition(0, "aborted")...).Abort())
	w.send(in, "behind the open one")
	noError(t, open.Commit())
	noError(t, w.begin(in, onPartition(0, "aborted last")...).Abort())
	w.read(in)
	wantNoLag()
	w.wantValues(out, "committed", "slow", "behind the open one")
}

func TestBacklogGoesInLargeTransactions(t *testing.T) {
	t.Parallel()
	const count = 50_000
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	w.send(spec.Inputs[0], numbered("v", count)...)
	w.put("t", spec)
	w.drain("t")
	w.wantCopy(spec.Inputs[0], spec.Outputs[0])
	commits, err := w.host.API.Metric("ichido_commits_total")
	noError(t, err)
	if commits < 1 || commits > count/100 {
		t.Fatalf("%d records took %.0f commits", count, commits)
	}
}

func TestStartPositions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("identity")
	in, now := w.topic("in", 1), time.Now()
	values := []string{"3h", "2h", "1h", "new"}
	for i, value := range values[:3] {
		w.produce(in, &kgo.Record{Value: []byte(value), Timestamp: now.Add(time.Duration(i-3) * time.Hour)})
	}
	var theirs kadm.Offsets
	theirs.AddOffset(in, 0, 2, -1)
	responses, err := w.kafka.Admin.CommitOffsets(context.Background(), w.name("predecessor"), theirs)
	noError(t, errors.Join(err, responses.Error()))

	starts := []any{"earliest", now.Add(-150 * time.Minute).Format(time.RFC3339), map[string]string{"group": w.name("predecessor")}, "latest"}
	for i, start := range starts {
		name := fmt.Sprint("from-", i)
		w.put(name, harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{w.topic(name, 1)}, Start: start, Paused: true})
	}
	w.send(in, values[3]) // "latest" was settled by the request, so this is not missed
	for i := range starts {
		name := fmt.Sprint("from-", i)
		w.cli("resume", name)
		w.drain(name)
		w.wantValues(w.name(name), values[i:]...)
	}
}

func TestChainedTransformsSurviveGracefulRestarts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.pipe("first", "identity", 2)
	second := harness.Spec{Module: "identity", Inputs: first.Outputs, Outputs: []string{w.topic("end", 2)}}
	w.put("first", first)
	w.put("second", second)
	load := w.startStream(first.Inputs[0], roundRobin(2))
	for range 2 {
		w.drain("first")
		w.drain("second")
		group := w.waitOwners("second", 1, 1).Status.Group
		w.stopHost(w.host)
		// It leaves nothing behind that others would have to wait out.
		open, err := w.kafka.Admin.ListTransactions(context.Background(), nil, []string{"Ongoing"})
		noError(t, err)
		ours := slices.DeleteFunc(open.TransactionalIDs(), func(id string) bool { return !strings.HasPrefix(id, w.internal("")) })
		wantList(t, "transactions left open", ours, nil)
		wantEqual(t, "members left in the group", len(w.describeGroup(group).Members), 0)
		noError(t, w.host.Restart())
	}
	load.finish()
	w.drain("first")
	w.read(first.Outputs[0])
	w.drain("second")
	w.wantCopy(first.Inputs[0], second.Outputs[0])
}
