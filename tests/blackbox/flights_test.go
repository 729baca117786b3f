package blackbox

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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

const (
	flightsAtOnce = 250
	// flightsDisorder is more than so many flights span.
	flightsDisorder = 48 * time.Hour
)

// isFromPython shares each airport's flights between the two producers.
func (f flight) isFromPython() bool { return f.Distance%2 == 1 }

// flightWriter returns a function that has two stock clients write flights at once. They hash the
// same keys differently, and either may get ahead of the other by flightsAtOnce.
func (w *world) flightWriter(topic string) func([]*kgo.Record) {
	w.t.Helper()
	producers, err := harness.StartStockProducers(w.brokers)
	noError(w.t, err)
	w.t.Cleanup(producers.Close)
	return func(records []*kgo.Record) {
		w.t.Helper()
		for part := range slices.Chunk(addressed(topic, records), flightsAtOnce) {
			noError(w.t, producers.Produce(part, func(r *kgo.Record) bool { return flightIn(w.t, r).isFromPython() }))
		}
	}
}

func flightIn(t *testing.T, record *kgo.Record) (f flight) {
	t.Helper()
	noError(t, json.Unmarshal(record.Value, &f))
	return f
}

// bySender groups flights by airport and producer, which is as far as Kafka keeps their order.
func bySender(t *testing.T, records []*kgo.Record) (grouped []*kgo.Record) {
	t.Helper()
	groups := map[string][]*kgo.Record{}
	for _, record := range records {
		sender := fmt.Sprint(string(record.Key), flightIn(t, record).isFromPython())
		groups[sender] = append(groups[sender], record)
	}
	for _, sender := range slices.Sorted(maps.Keys(groups)) {
		grouped = append(grouped, groups[sender]...)
	}
	return grouped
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

	// The host is killed with one part committed, one arriving and one to come.
	write, third := w.flightWriter(in), len(records)/3
	write(records[:third])
	w.drain("mask")
	write(records[third : 2*third])
	w.host.Kill()
	write(records[2*third:])
	noError(t, w.host.Restart())
	w.drain("mask")

	var want []*kgo.Record
	for i, f := range flights {
		f.Destination = "***"
		masked, err := json.Marshal(f)
		noError(t, err)
		want = append(want, &kgo.Record{Key: []byte(f.Origin), Value: masked, Timestamp: records[i].Timestamp})
	}
	got, want := bySender(t, w.read(out)), bySender(t, want)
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
