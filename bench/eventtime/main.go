// Command eventtime measures what event time and keys cost, and whether a backfill comes out right, beside
// Kafka Streams. README.md says how to run it, and explains the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"ichido/tests/harness"
)

var (
	records  = flag.Int("records", 10_000_000, "records in the backfill; keys takes a fifth of them")
	only     = flag.String("only", "backfill,streams,flink,live,cost,keys", "which parts to run")
	baseline = flag.String("baseline", "", "the `binary` that cost is measured against")
	rounds   = flag.Int("rounds", 3, "runs of each contender in flink, cost and keys")
	jsonFile = flag.String("json", "", "write flink's ratio to this `file`")
	window   = flag.Duration("window", 10*time.Second, "how long a run for cost is measured, and the live windows of keys; live takes four times that")
)

// rig is one broker, with the table and the inputs that every part reads.
type rig struct {
	dir     string
	brokers string
	kafka   *harness.Client
	runs    int
	hosts   int
}

func main() {
	// The driver shares the machine with what it measures, so it spends memory to save CPU.
	debug.SetGCPercent(400)
	log.SetFlags(log.Ltime)
	flag.Parse()
	if err := run(strings.Split(*only, ",")); err != nil {
		log.Fatal(err)
	}
}

func run(chosen []string) error {
	parts := map[string]func(*rig) error{
		"backfill": backfill, "streams": backfillInStreams, "flink": backfillInFlink, "live": live, "cost": cost, "keys": keys,
	}
	switch {
	case slices.ContainsFunc(chosen, func(name string) bool { return parts[name] == nil }):
		return errors.New("--only takes any of backfill, streams, flink, live, cost and keys")
	case *records < 500_000 || *rounds < 1 || *window < time.Second:
		return errors.New("--records must be at least 500000, --rounds 1 and --window 1s")
	case slices.Contains(chosen, "cost") && *baseline == "":
		return errors.New("cost needs --baseline, a release build from before watermarks")
	case slices.Contains(chosen, "keys") && os.Getenv("ICHIDO_RELEASED_BIN") == "":
		return errors.New("keys needs ICHIDO_RELEASED_BIN, a release build of 4fadb34")
	}
	dir, err := os.MkdirTemp("", "ichido-eventtime-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// The input is old, and the changelog is read back whole.
	settings := map[string]string{"log.retention.ms": "-1", "log.cleaner.backoff.ms": "86400000"}
	kafka, err := harness.StartKafka(harness.KafkaOptions{Dir: dir, Heap: "1g", Settings: settings, FullSpeed: true})
	if err != nil {
		return err
	}
	defer kafka.Kill()
	r := &rig{dir: dir, brokers: kafka.Bootstrap()}
	if r.kafka, err = harness.Connect(r.brokers); err != nil {
		return err
	}
	defer r.kafka.Close()
	if err := r.fillCustomers(); err != nil {
		return err
	}
	var failures []error
	for _, name := range chosen {
		if err := parts[name](r); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

// newRun names a run's cluster or application, and prefixes its topics.
func (r *rig) newRun() string {
	r.runs++
	return fmt.Sprint("run", r.runs)
}

// startHost runs a binary, by default the one under test, on an empty disk.
func (r *rig) startHost(run, binary string) (*harness.Host, error) {
	r.hosts++
	host, err := harness.NewHost(harness.HostOptions{Dir: filepath.Join(r.dir, fmt.Sprint("host", r.hosts)), Brokers: r.brokers, Cluster: run})
	if err != nil {
		return nil, err
	}
	if binary != "" {
		host.Path = binary
	}
	if err := host.Restart(); err != nil {
		host.Kill()
		return nil, err
	}
	return host, nil
}

// deploy names each transform after its output, which it creates. It returns their groups.
func (r *rig) deploy(host *harness.Host, specs ...harness.Spec) (groups []string, err error) {
	for _, spec := range specs {
		wasm, err := harness.Guest(spec.Module)
		if err == nil {
			_, err = host.API.Upload(spec.Module, wasm)
		}
		if err = errors.Join(err, r.kafka.CreateTopic(spec.Outputs[0], partitions)); err != nil {
			return nil, err
		}
	}
	for _, spec := range specs {
		transform, err := host.API.Put(spec.Outputs[0], spec)
		if err != nil {
			return nil, err
		}
		groups = append(groups, transform.Status.Group)
	}
	return groups, nil
}
