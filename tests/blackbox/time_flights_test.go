package blackbox

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const (
	connectionWithin = 2 * time.Hour
	day              = 24 * time.Hour
)

// flightStages pair each flight with those into its airport within two hours, and total the delays
// of these pairs by the airport's state, for days and then for weeks:
//
//	flights ┬──────────────────────┬ join ─ by-state ─ days ─ weeks
//	        └ by-destination ──────┘
var flightStages = []string{"by-destination", "join", "by-state", "days", "weeks"}

// flightPipeline declares its input's disorder, and otherwise has default settings for keys and time.
type flightPipeline struct {
	*world
	specs       map[string]harness.Spec
	input       string
	write       func([]*kgo.Record)
	unsent      []*kgo.Record
	pairs       []string
	days, weeks windowTotals
	// last is one record on one partition, which closes everything.
	last *kgo.Record
}

func loadStates(t *testing.T) map[string]string {
	t.Helper()
	data, err := harness.VegaDataset("airports.csv")
	noError(t, err)
	airports, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	noError(t, err)
	wantEqual(t, "the columns", airports[0][:4], []string{"iata", "name", "city", "state"})
	stateOf := map[string]string{}
	for _, airport := range airports[1:] {
		stateOf[airport[0]] = airport[3]
	}
	return stateOf
}

func (w *world) newFlightPipeline() *flightPipeline {
	w.t.Helper()
	flights, records := loadFlights(w.t)
	stateOf := loadStates(w.t)
	p := &flightPipeline{world: w, input: w.topic("flights", 4, forEver), specs: map[string]harness.Spec{}}
	p.write = w.flightWriter(p.input)
	p.computeInABatch(flights, records, stateOf)
	p.unsent = records
	p.last = keyed("SFO", `{"origin":"SFO","destination":"LAX","delay":0}`)
	p.last.Timestamp = records[len(records)-1].Timestamp.Add(30 * day)

	table := w.topic("airports", 2, "cleanup.policy=compact")
	var rows []*kgo.Record
	for code, state := range stateOf {
		rows = append(rows, keyed(code, fmt.Sprintf(`{"code": %q, "state": %q}`, code, state)))
	}
	w.produce(table, rows...)

	previous := p.input
	stage := func(name, module string, settings ...string) {
		w.upload(module)
		spec := configured(harness.Spec{Module: module, Inputs: []string{previous}, OnError: "skip", State: module != "enrich"}, settings...)
		switch module {
		case "enrich":
			spec = configured(spec, "TABLE="+table, "REKEY=true")
			spec.Tables = []string{table}
		case "join":
			spec.Inputs = append(spec.Inputs, p.input)
		}
		if slices.Contains(spec.Inputs, p.input) {
			spec.Time.Inputs = map[string]harness.Time{p.input: {OutOfOrderSeconds: new(int(flightsDisorder.Seconds()))}}
		}
		previous = w.topic(name, 6, forEver)
		spec.Outputs = []string{previous}
		p.specs[name] = spec
	}
	seconds := func(length time.Duration) string { return fmt.Sprint(int(length.Seconds())) }
	stage("by-destination", "enrich", "FIELD=destination", "TAKE=code", "INTO=destination")
	stage("join", "join", "KIND=left", "LEFT="+p.input, "WITHIN_SECONDS="+seconds(connectionWithin))
	stage("by-state", "enrich", "FIELD=left.origin", "TAKE=state", "INTO=state")
	stage("days", "window-totals", "SUM=left.delay", "WINDOW_SECONDS="+seconds(day), "GRACE_SECONDS=1800")
	stage("weeks", "roll-up", "WINDOW_SECONDS="+seconds(7*day))
	return p
}

func describePair(at time.Time, left flight, right *flight) string {
	return fmt.Sprint(at.UnixMilli(), left, right)
}

func (p *flightPipeline) computeInABatch(flights []flight, records []*kgo.Record, stateOf map[string]string) {
	p.days, p.weeks = windowTotals{}, windowTotals{}
	into := map[string][]int{}
	for i, f := range flights {
		into[f.Destination] = append(into[f.Destination], i)
	}
	for i, left := range flights {
		before, leftAt := len(p.pairs), records[i].Timestamp
		add := func(at time.Time, right *flight) {
			p.pairs = append(p.pairs, describePair(at, left, right))
			p.days.add(stateOf[left.Origin], at, day, left.Delay)
			p.weeks.add(stateOf[left.Origin], at, 7*day, left.Delay)
		}
		for _, j := range into[left.Origin] {
			if apart := records[j].Timestamp.Sub(leftAt); apart.Abs() <= connectionWithin {
				add(leftAt.Add(max(apart, 0)), &flights[j])
			}
		}
		if len(p.pairs) == before {
			add(leftAt, nil)
		}
	}
}

func (p *flightPipeline) start(stages ...string) {
	p.t.Helper()
	for _, name := range stages {
		p.put(name, p.specs[name])
	}
}

func (p *flightPipeline) waitRunning() {
	p.t.Helper()
	for _, name := range flightStages {
		p.waitState(name, "running")
	}
}

// feed writes up to count more flights.
func (p *flightPipeline) feed(count int) {
	p.t.Helper()
	count = min(count, len(p.unsent))
	p.write(p.unsent[:count])
	p.unsent = p.unsent[count:]
	if count > 0 && len(p.unsent) == 0 {
		p.write([]*kgo.Record{p.last})
	}
}

// waitFirstWeek shows that time passes through every stage while flights are still to come.
func (p *flightPipeline) waitFirstWeek() {
	p.t.Helper()
	p.waitRecords(p.specs["weeks"].Outputs[0], 1)
}

// finish writes the rest, and requires each stage's results to be those of the batch.
func (p *flightPipeline) finish() {
	p.t.Helper()
	p.feed(len(p.unsent))
	joined := p.specs["join"].Outputs[0]
	status := p.waitFor("join", "to emit every pair, or fail a record", func(t harness.Transform) bool {
		return t.Status.Errors > 0 || t.Status.Lag != nil && *t.Status.Lag == 0 && len(p.read(joined)) >= len(p.pairs)
	}).Status
	wantEqual(p.t, "the join's errors and late records", []int64{status.Errors, status.Late}, []int64{0, 0})
	p.wantTotals("days", p.days)
	p.wantTotals("weeks", p.weeks)
	routed := slices.DeleteFunc(slices.Clone(flightStages), func(name string) bool { return !p.transform(name).Status.Routed })
	wantList(p.t, "the routed stages", routed, []string{"join"})
	var got []string
	for _, record := range p.read(joined) {
		var pair struct {
			Left  flight
			Right *flight
		}
		noError(p.t, json.Unmarshal(record.Value, &pair))
		got = append(got, describePair(record.Timestamp, pair.Left, pair.Right))
	}
	wantInAnyOrder(p.t, "the pairs", got, p.pairs)
}

func TestFlightsEqualABatch(t *testing.T) {
	t.Parallel()
	const all = 20_000
	for name, run := range map[string]func(*flightPipeline){
		"live": func(p *flightPipeline) {
			p.start(flightStages...)
			p.waitRunning()
			for range 10 {
				p.feed(1000)
				p.drain("by-destination")
			}
			p.waitFirstWeek()
		},
		"as a backlog": func(p *flightPipeline) {
			p.feed(all)
			p.start(flightStages...)
		},
		"each stage paused in turn": func(p *flightPipeline) {
			p.start(flightStages...)
			p.waitRunning()
			for i, name := range flightStages {
				p.pause(name)
				p.feed(3500)
				for _, before := range flightStages[:i] {
					p.drain(before)
				}
				if i+1 < len(flightStages) {
					reader := flightStages[i+1]
					if !p.specs[reader].State {
						reader = flightStages[i+2]
					}
					p.waitFor(reader, "to be held back by a writer", func(t harness.Transform) bool {
						return t.Status.HeldBy != nil && t.Status.HeldBy.Writer != ""
					})
				}
				p.resumeAndDrain(name)
			}
		},
		"last stage deployed afterwards": func(p *flightPipeline) {
			p.start(flightStages[:4]...)
			p.feed(all)
			p.wantTotals("days", p.days)
			p.start("weeks")
		},
		"one of two hosts killed": func(p *flightPipeline) {
			doomed := p.startHost()
			p.start(flightStages...)
			for _, name := range flightStages {
				waitUntil(p.t, name+" to run on both hosts", func() error {
					owners, err := p.kafka.Owners(p.transform(name))
					return errors.Join(err, harness.Unless(len(owners) == 2))
				})
			}
			p.feed(6000)
			p.waitFirstWeek()
			p.feed(6000)
			doomed.Kill()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newWorld(t).newFlightPipeline()
			run(p)
			p.finish()
		})
	}
}
