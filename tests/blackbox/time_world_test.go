package blackbox

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// sideBySide runs a few cases at a time on one host, since they mostly wait for inputs to go idle.
// Each names its topics and transforms after the name that it is given.
func sideBySide(t *testing.T, cases map[string]func(w *world, name string)) {
	sideBySideIn(newWorld(t), cases)
}

func sideBySideIn(w *world, cases map[string]func(w *world, name string)) {
	w.upload("puppet")
	var running sync.WaitGroup
	places := make(chan struct{}, 3)
	for name, test := range cases {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			w.t.Run(name, func(t *testing.T) { test(w.in(t), name) })
		})
	}
	running.Wait()
}

var yesterday = time.Now().Add(-24 * time.Hour).Truncate(time.Hour)

// ms is so many seconds into yesterday's hour.
func ms(seconds int) int64 { return yesterday.UnixMilli() + 1000*int64(seconds) }

// dated makes a record for a partition, so many seconds into yesterday's hour.
func dated(partition int32, seconds int, value string) *kgo.Record {
	return &kgo.Record{Partition: partition, Value: []byte(value), Timestamp: time.UnixMilli(ms(seconds))}
}

// inOrder allows no disorder, so that event time is that of the newest record.
func inOrder() harness.Time { return harness.Time{OutOfOrderSeconds: new(0)} }

// prompt is inOrder, with a partition silent after one second.
func prompt() harness.Time { return harness.Time{OutOfOrderSeconds: new(0), IdleSeconds: 1} }

// relay is source → writer → middle → reader → out, both puppets. The writer obeys its records.
// The reader answers each with its event time.
type relay struct {
	*world
	writer, reader         string
	writerSpec, readerSpec harness.Spec
	source, middle, out    string
}

// newRelay creates the topics, and deploys nothing.
func (w *world) newRelay(name string, partitions int) *relay {
	w.t.Helper()
	r := &relay{
		world: w, writer: name + "-writer", reader: name + "-reader",
		source: w.topic(name+"-source", partitions), middle: w.topic(name+"-middle", partitions), out: w.topic(name+"-out", partitions),
	}
	// So that the later cases share the machine with fewer.
	w.t.Cleanup(func() { _, _ = w.host.API.Delete(r.reader), w.host.API.ForceDelete(r.writer) })
	r.writerSpec = harness.Spec{Module: "puppet", Inputs: []string{r.source}, Outputs: []string{r.middle}, Time: prompt()}
	r.readerSpec = harness.Spec{
		Module: "puppet", Inputs: []string{r.middle}, Outputs: []string{r.out}, State: true, Time: prompt(),
		Config: map[string]string{"SCRIPT": "now event", "OBEY": "no"},
	}
	return r
}

func (r *relay) start() {
	r.t.Helper()
	r.put(r.writer, r.writerSpec)
	r.put(r.reader, r.readerSpec)
}

// wantNoneLate requires that the reader met count records, none of them behind its event time.
func (r *relay) wantNoneLate(count int) {
	r.t.Helper()
	replies := r.waitRecords(r.out, count)
	wantEqual(r.t, "the reader's records", len(replies), count)
	for _, reply := range replies {
		if now, err := strconv.ParseInt(string(reply.Value), 10, 64); err == nil && now > reply.Timestamp.UnixMilli() {
			r.t.Fatalf("a record of %s was read at the event time %s", inSeconds(reply.Timestamp.UnixMilli()), inSeconds(now))
		}
	}
	wantEqual(r.t, "the late records in the status", r.drain(r.reader).Status.Late, 0)
}

func inSeconds(at int64) string { return fmt.Sprintf("%.3f s", float64(at-ms(0))/1000) }

// waitEventTime waits for a transform's event time to reach a moment, and requires that it stops there.
func (w *world) waitEventTime(name string, seconds int) harness.Transform {
	w.t.Helper()
	now := w.waitFor(name, fmt.Sprintf("to reach the event time %d (%d s)", ms(seconds), seconds), func(t harness.Transform) bool {
		return t.Status.EventTime != nil && *t.Status.EventTime >= ms(seconds)
	})
	wantEqual(w.t, "the event time of "+name, inSeconds(*now.Status.EventTime), inSeconds(ms(seconds)))
	return now
}

func (w *world) waitHeldBy(name, writer string) harness.Transform {
	w.t.Helper()
	return w.waitFor(name, "to be held back by "+writer, func(t harness.Transform) bool {
		return t.Status.HeldBy != nil && t.Status.HeldBy.Writer == writer
	})
}

// waitingFor is all that a transform's partitions say that they wait for.
func waitingFor(t harness.Transform) (text string) {
	for _, p := range t.Status.Partitions {
		text += p.WaitingFor
	}
	return text
}

// pastSilence is longer than it takes sources to fall silent, whatever their settings, and a watermark to follow.
const pastSilence = 8 * time.Second

// wantTimeHeld is wantTimeHeldFor, for longer than prompt sources take to fall silent and a watermark to follow.
func (w *world) wantTimeHeld(name string, seconds int) {
	w.t.Helper()
	w.wantTimeHeldFor(name, seconds, 4*time.Second)
}

// wantTimeHeldFor watches a transform, and requires that its event time does not pass a moment.
func (w *world) wantTimeHeldFor(name string, seconds int, watch time.Duration) {
	w.t.Helper()
	began := time.Now()
	passed := func(t harness.Transform) bool { return t.Status.EventTime != nil && *t.Status.EventTime > ms(seconds) }
	now := w.waitFor(name, "to be watched", func(t harness.Transform) bool { return passed(t) || time.Since(began) > watch })
	if passed(now) {
		w.t.Fatalf("the event time of %s went on to %s, past %d s", name, inSeconds(*now.Status.EventTime), seconds)
	}
}
