package blackbox

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// flight is a row of the US Bureau of Transportation Statistics sample in vega-datasets.
type flight struct {
	Date        string `json:"date"`
	Delay       int    `json:"delay"`
	Distance    int    `json:"distance"`
	Origin      string `json:"origin"`
	Destination string `json:"destination"`
}

// loadFlights returns the flights in order of time, and each as a record keyed by its origin.
func loadFlights(t *testing.T) (flights []flight, records []*kgo.Record) {
	t.Helper()
	data, err := harness.VegaDataset("flights-20k.json")
	noError(t, err)
	var rows []json.RawMessage
	noError(t, json.Unmarshal(data, &rows))
	noError(t, json.Unmarshal(data, &flights))
	wantEqual(t, "flights", len(flights), 20_000)
	for i, f := range flights {
		record := keyed(f.Origin, string(rows[i]))
		record.Timestamp, err = time.Parse("2006/01/02 15:04", f.Date)
		noError(t, err)
		records = append(records, record)
	}
	return flights, records
}

// The records date from 2001, so default retention would delete them at once.
const forEver = "retention.ms=-1"

// feedAndKill feeds the records, and kills the host with one part committed, one arriving and one to come.
func (w *world) feedAndKill(topic string, records []*kgo.Record, settle func(), victim *harness.Host) {
	w.t.Helper()
	third := len(records) / 3
	w.produce(topic, records[:third]...)
	settle()
	for part := range slices.Chunk(records[third:2*third], 500) {
		w.produce(topic, part...)
	}
	victim.Kill()
	w.produce(topic, records[2*third:]...)
}

func (w *world) curl(args ...string) {
	w.t.Helper()
	result, err := harness.Command{Path: "curl", Args: append([]string{"-sS", "--fail-with-body", "--noproxy", "*"}, args...)}.Run()
	noError(w.t, err)
	wantEqual(w.t, result.String(), result.Exit, 0)
}

func TestFlightsAreMaskedExactlyOnceAcrossAKill(t *testing.T) {
	t.Parallel()
	flights, records := loadFlights(t)
	w := newWorld(t)
	in, out := w.topic("flights", 4, forEver), w.topic("masked", 4, forEver)
	w.curl("--data-binary", "@"+guestPath(t, "mask"), w.host.URL+"/v1/modules/mask/versions")
	w.curl("-X", "PUT", w.host.URL+"/v1/transforms/mask", "-H", "Content-Type: application/json", "-d",
		fmt.Sprintf(`{"module": "mask", "inputs": [%q], "outputs": [%q], "config": {"FIELD": "destination"}}`, in, out))

	w.feedAndKill(in, records, func() { w.drain("mask") }, w.host)
	noError(t, w.host.Restart())
	w.drain("mask")

	var want []*kgo.Record
	for partition := range int32(4) {
		for i, f := range flights {
			if records[i].Partition == partition {
				f.Destination = "***"
				masked, err := json.Marshal(f)
				noError(t, err)
				want = append(want, &kgo.Record{Key: []byte(f.Origin), Value: masked, Timestamp: records[i].Timestamp})
			}
		}
	}
	got := w.read(out)
	wantList(t, "the masked flights", valuesOf(got), valuesOf(want))
	wantList(t, "their keys and times", spelledOut(got), spelledOut(want))

	again := w.transform("mask").Spec
	again.Outputs, again.Paused = []string{w.topic("again", 4, forEver)}, true
	w.put("again", again)
	w.waitState("again", "paused")
	elapsed := w.timeBacklog("again", again.Outputs[0], len(flights))
	t.Logf("%d flights in %s, from resume to the last read_committed: %.0f records a second",
		len(flights), elapsed.Round(time.Millisecond), float64(len(flights))/elapsed.Seconds())
}

// timeBacklog resumes a transform, and measures until a consumer has seen count outputs.
func (w *world) timeBacklog(name, out string, count int) time.Duration {
	w.t.Helper()
	reader, err := w.kafka.New(kgo.ConsumeTopics(out), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	noError(w.t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(w.t.Context(), harness.Patience)
	defer cancel()
	began := time.Now()
	_, err = w.host.API.Resume(name)
	noError(w.t, err)
	for count > 0 {
		fetches := reader.PollFetches(ctx)
		noError(w.t, fetches.Err())
		count -= fetches.NumRecords()
	}
	return time.Since(began)
}
