package blackbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// newestFormatOf runs work, and returns the highest format among the entries that it adds.
func (w *world) newestFormatOf(work func()) (newest int) {
	w.t.Helper()
	before := len(w.read(w.internal("catalog")))
	work()
	for _, record := range w.read(w.internal("catalog"))[before:] {
		var entry struct{ Format int }
		noError(w.t, json.Unmarshal(record.Value, &entry))
		newest = max(newest, entry.Format)
	}
	return newest
}

// thirdFormat returns, by name, the changes to a spec without state that take it.
func thirdFormat(spec harness.Spec) map[string]harness.Spec {
	zoned, precise, byInput, stateful := spec, spec, spec, spec
	zoned.Time = harness.Time{Field: "/at", Zone: "UTC"}
	precise.Time = harness.Time{Field: "/at", Format: "nanos"}
	byInput.Time.Inputs = map[string]harness.Time{spec.Inputs[0]: {IdleSeconds: 1}}
	stateful.State = true
	return map[string]harness.Spec{"zone": zoned, "nanos": precise, "inputs": byInput, "state": stateful}
}

func TestEntriesCarryTheLowestFormatThatHoldsThem(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	w.startSaltedHost("salt-7c41e09ab2")
	var spec harness.Spec
	wantEqual(t, "the format of everyday work", w.newestFormatOf(func() {
		w.upload("puppet")
		spec = w.creating("plain", "puppet", w.topic("in", 1))
		spec.OnError = "halt"
		w.send(spec.Inputs[0], "!fail")
		w.put("plain", spec)
		w.waitHaltedAt("plain", 0, 0)
		w.cli("skip", "plain", "--dead-letter")
		w.drain("plain")
		w.deploy("plain", configured(spec, "OBEY=no"))
		w.cli("redrive", "plain")
		w.waitRecords(spec.Outputs[0], 1)
		w.pauseAndReset("plain", harness.Reset{To: "latest"})
		w.cli("rollback", "plain", "--to", "1")
		spec.AllowExpiry = true
		w.put("plain", spec)
		w.startRollout("plain", configured(spec, "TAG=candidate"), harness.Guard{})
		noError(t, w.host.API.CancelRollout("plain"))
	}), 2)

	for feature, changed := range thirdFormat(spec) {
		changed.Start = "latest"
		wantEqual(t, "the format of "+feature, w.newestFormatOf(func() { w.put(feature, changed) }), 3)
	}
	w.pause("state")
	wantEqual(t, "the format of a reset that clears state", w.newestFormatOf(func() { w.cli("reset", "state", "--to", "latest", "--state", "clear") }), 3)
	wantEqual(t, "the format of a pin", w.newestFormatOf(func() { w.deploy("t", w.saltedSpec(1)) }), 2)
	wantEqual(t, "the format of a deletion", w.newestFormatOf(func() { w.cli("delete", "plain") }), 2)
}

func TestEntryThatCannotBeReadStopsTheWorkers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ entry, named string }{
		"newer format":    {`{"format": 99}`, "99"},
		"unknown command": {`{"format": 1, "at": 1, "author": "a", "request": "r", "fingerprint": "f", "command": {"teleport": {}}}`, "catalog"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			spec := w.pipe("t", "identity", 1)
			w.send(w.internal("catalog"), "not JSON", `{"someone": "else's"}`)
			group := w.deploy("t", spec).Status.Group
			w.send(spec.Inputs[0], "before")
			w.drain("t")

			w.send(w.internal("catalog"), c.entry)
			_, err := w.host.API.Put("other", spec)
			wantProblem(t, err, 503, "newer-format", c.named)
			w.waitUnready("newer-format", c.named)
			w.waitGroupEmpty(group)
			wantEqual(t, "/healthz", w.request("GET", "/healthz", nil).Status, 200)
			w.wantValues(spec.Outputs[0], "before")
		})
	}
}

// reportAsAnOldHost writes the status reports of an idle host that reads only the second format.
func (w *world) reportAsAnOldHost(name string) (leave func()) {
	report := func(stopped bool) *kgo.Record {
		return &kgo.Record{Value: fmt.Appendf(nil, `{"format": 1, "body": {"id": "01d01d01d01d", "boot": "b", "name": %q, "listen": "",
			"version": "0.1.0", "format": 2, "started_at": 1, "at": %d, "stopped": %t, "transforms": {}}}`, name, time.Now().UnixMilli(), stopped)}
	}
	reports := w.startStream(w.internal("status"), func(int) *kgo.Record {
		time.Sleep(10 * time.Millisecond) // a host reports once a second, not a thousand times
		return report(false)
	})
	return func() {
		reports.finish()
		w.produce(w.internal("status"), report(true))
	}
}

func (w *world) waitHostFormats(want ...int) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprint("live hosts of the formats ", want), func() error {
		cluster, err := w.host.API.Cluster()
		noError(w.t, err)
		var formats []int
		for _, host := range cluster.Hosts {
			if host.Alive {
				formats = append(formats, host.Format)
			}
		}
		if slices.Sort(formats); !slices.Equal(formats, want) {
			return fmt.Errorf("they are %+v", cluster.Hosts)
		}
		return nil
	})
}

func TestNewFeaturesWaitForTheOldestHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.put("t", w.counterSpec(1))
	w.pause("t")
	clearing := harness.Reset{To: "earliest", State: "clear"}
	leave := w.reportAsAnOldHost("laggard")
	w.waitHostFormats(2, 3)
	spec := w.pipe("plain", "puppet", 1)
	created := w.name("created")
	newer := spec
	newer.Outputs, newer.CreateTopics = []string{created}, true

	wantEqual(t, "the format beside an old host", w.newestFormatOf(func() {
		w.send(spec.Inputs[0], "a")
		w.put("plain", spec)
		w.drain("plain")
		w.wantValues(spec.Outputs[0], "a")
		for feature, changed := range thirdFormat(newer) {
			_, err := w.host.API.Put(feature, changed)
			wantProblem(t, err, 409, "host-too-old", "laggard")
		}
		wantProblem(t, w.host.API.Reset("t", clearing), 409, "host-too-old", "laggard")
	}), 2)
	w.wantNoTopics(created, w.internal("state."))

	leave()
	w.waitHostFormats(3)
	w.put("state", thirdFormat(newer)["state"])
	noError(t, w.host.API.Reset("t", clearing))
}
