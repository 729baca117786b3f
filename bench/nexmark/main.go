// Command nexmark runs Nexmark's queries in Ichido and in Flink, checks both against batch SQL, and
// compares their records a CPU-second. README.md says how to run it, and explains the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ichido/tests/harness"
)

var (
	events     = flag.Int("events", 2_000_000, "events that the bids are taken from; people and auctions come from five times as many")
	rate       = flag.Int("rate", 10_000, "events in each second of event time")
	only       = flag.String("only", strings.Join(queryNames(), ","), "which queries to run")
	contenders = flag.String("contenders", ichido+","+flink, "who runs them")
	rounds     = flag.Int("rounds", 1, "runs of each contender on each query; the median counts")
	warmUp     = flag.Duration("warm-up", 15*time.Second, "how long Flink runs a query before the job that is measured")
	keptDir    = flag.String("dir", "", "keep the broker's data and the logs in this `folder`, and use the events that are there")
	jsonFile   = flag.String("json", "", "write the ratios to this `file`")
)

const (
	ichido = "ichido"
	flink  = "flink"
)

// rig is one broker that holds the events, and a database with the same ones.
type rig struct {
	dir    string
	broker *harness.Broker
	kafka  *harness.Client
}

func main() {
	log.SetFlags(log.Ltime)
	flag.Parse()
	if err := run(strings.Split(*only, ","), strings.Split(*contenders, ",")); err != nil {
		log.Fatal(err)
	}
}

func run(chosen, entrants []string) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("cannot make sense of %q; lists are separated by commas", flag.Arg(0))
	case slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(queryNames(), name) }):
		return fmt.Errorf("--only takes any of %s", strings.Join(queryNames(), ","))
	case slices.ContainsFunc(entrants, func(name string) bool { return name != ichido && name != flink }):
		return errors.New("--contenders takes ichido, flink or both")
	case *events < 50_000 || *rate < 1 || *rounds < 1:
		return errors.New("--events must be at least 50000, and --rate and --rounds 1")
	}
	if slices.Contains(entrants, flink) {
		if err := buildFlink(); err != nil {
			return err
		}
	}
	r, stop, err := startRig()
	if err != nil {
		return err
	}
	defer stop()
	if err := r.loadOnce(); err != nil {
		return err
	}

	var results []result
	var failures []error
	for _, q := range queries {
		if !slices.Contains(chosen, q.name) {
			continue
		}
		outcome, err := r.compare(q, entrants)
		if err != nil {
			log.Printf("%s failed: %v", q.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", q.name, err))
			continue
		}
		results = append(results, outcome)
	}
	fmt.Print(table(results))
	if *jsonFile != "" {
		failures = append(failures, writeRatios(*jsonFile, results))
	}
	return errors.Join(failures...)
}

func startRig() (r *rig, stop func(), err error) {
	r = &rig{}
	if *keptDir == "" {
		r.dir, err = os.MkdirTemp("", "ichido-nexmark-")
	} else {
		r.dir, err = filepath.Abs(*keptDir)
	}
	if err != nil {
		return nil, nil, err
	}
	removeDir := func() {
		if *keptDir == "" {
			os.RemoveAll(r.dir)
		}
	}
	// The events are years old. The topics of finished runs should leave the disk at once.
	settings := map[string]string{"log.retention.ms": "-1", "log.segment.delete.delay.ms": "0"}
	cluster, err := harness.StartKafka(harness.KafkaOptions{Dir: r.dir, Heap: "1g", Settings: settings, FullSpeed: true})
	if err != nil {
		removeDir()
		return nil, nil, err
	}
	r.broker = cluster.Brokers[0]
	if r.kafka, err = harness.Connect(r.broker.Addr); err != nil {
		cluster.Kill()
		removeDir()
		return nil, nil, err
	}
	return r, func() {
		r.kafka.Close()
		if *keptDir != "" {
			// After a kill, the next start would check every segment.
			_, _ = r.broker.Terminate(harness.Patience)
		}
		cluster.Kill()
		removeDir()
	}, nil
}

// compare has the contenders take turns on a query, in reverse order every other round.
func (r *rig) compare(q query, entrants []string) (result, error) {
	want, err := r.batchRows(q)
	if err != nil {
		return result{}, err
	}
	outcome := result{query: q.name, rows: want.count(), runs: map[string][]measurement{}}
	if outcome.records, err = sumOfOffsets(r.kafka.Admin.ListEndOffsets, q.inputs...); err != nil {
		return outcome, err
	}
	entrants = slices.Clone(entrants)
	for range *rounds {
		for _, contender := range entrants {
			// A kept broker remembers the groups and transactions of earlier runs.
			name := q.name + "-" + contender + "-" + strconv.FormatInt(time.Now().UnixMilli(), 36)
			measured, err := r.measure(contender, name, q, want)
			if err != nil {
				return outcome, fmt.Errorf("%s: %w", contender, err)
			}
			log.Printf("%s in %s: %d right rows, in %.1f s and %.2f CPU seconds", q.name, contender, outcome.rows, measured.seconds, measured.own)
			outcome.runs[contender] = append(outcome.runs[contender], measured)
		}
		slices.Reverse(entrants)
	}
	return outcome, nil
}
