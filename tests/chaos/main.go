// Chaos runs real Ichido hosts against three Kafka brokers under injected faults, and checks that
// every record is processed exactly once. See docs/chaos.md.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"ichido/tests/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Int("seeds", 1, "how many consecutive seeds to run")
	minutes   = flag.Float64("minutes", 2, "minutes of faults for each seed")
	rate      = flag.Int("rate", 5000, "input records a second")
	faults    = flag.Int("faults", 0, "add seeds until so many faults have taken effect")
	records   = flag.Int("records", 0, "add seeds until so many records have gone through")
	heavy     = flag.Bool("broker-heavy", false, "make at least a fifth of the faults hit brokers")
	recovery  = flag.Bool("recovery", false, "measure recovery times instead, one fault at a time")
	rounds    = flag.Int("rounds", 1, "how often --recovery measures each")
	hasty     = flag.Bool("hasty-restart", false, "check the brokers instead: does a transaction outlive its coordinator's quick restart?")
	forgetful = flag.Bool("forgetful-coordinator", false, "instead, have a group coordinator forget commits, and check what a host does")
	jsonFile  = flag.String("json", "", "also write the report to this `file`")
	keep      = flag.Bool("keep", false, "keep logs and data even if all is well")
)

func main() {
	flag.Parse()
	if flag.NArg() > 0 || *seeds < 1 || *rounds < 1 || !(*minutes > 0) || *rate < 100 || *rate > 40_000 {
		fmt.Fprintln(os.Stderr, "chaos takes only flags; --seeds, --rounds and --minutes must be positive, and --rate from 100 to 40000")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run() error {
	if _, err := harness.GuestPath("chaos-count"); err != nil {
		return err
	}
	if _, err := harness.Python(); err != nil {
		return err
	}
	var r report
	if err := r.save(); err != nil { // a bad path should not cost a whole run
		return err
	}
	dir, err := os.MkdirTemp("", "ichido-chaos-")
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "chaos.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	out := io.MultiWriter(os.Stdout, log)

	fmt.Fprintf(out, "starting three brokers in %s\n", dir)
	c, err := startCluster(dir)
	if err == nil {
		switch {
		case *hasty:
			err = checkHastyRestart(c, out)
		case *forgetful:
			err = checkForgetfulCoordinator(c, out)
		case *recovery:
			err = r.runRecovery(c, out)
		default:
			err = r.runSeeds(c, out)
		}
		c.close()
	}
	if err != nil || *keep {
		fmt.Fprintf(out, "logs and data are kept in %s\n", dir)
		return err
	}
	return os.RemoveAll(dir)
}

func (r *report) runSeeds(c *cluster, out io.Writer) error {
	r.Total = newScore()
	failed := 0
	short := func() bool { return failed == 0 && (sum(r.Total.Faults) < *faults || r.Total.Records < *records) }
	for len(r.Seeds) < *seeds || short() {
		plan := seedPlan{*firstSeed + uint64(len(r.Seeds)), time.Duration(*minutes * float64(time.Minute)), *rate, *heavy}
		result, err := runSeed(c, plan, out)
		if err == nil && sum(result.Faults) == 0 {
			err = errors.New("no fault took effect")
		}
		if err != nil {
			result.Error = err.Error()
		}
		if !result.passed() {
			failed++
		}
		r.Seeds = append(r.Seeds, result)
		r.Total.add(result.score)
		result.print(out)
		fmt.Fprintf(out, "so far: %s\n\n", r.Total.summary())
		if err := r.save(); err != nil {
			return err
		}
	}
	r.printSeeds(out)
	if failed > 0 {
		return fmt.Errorf("%d of %d seeds failed", failed, len(r.Seeds))
	}
	fmt.Fprintln(out, "no anomaly")
	return nil
}

func (r *report) runRecovery(c *cluster, out io.Writer) error {
	measured, found, err := measureRecovery(c, *rounds, out)
	r.Recovery = measured
	if len(found) > 0 {
		err = errors.Join(err, fmt.Errorf("anomalies:\n%s", found))
	}
	return errors.Join(err, r.save())
}

func (r *report) save() error {
	if *jsonFile == "" {
		return nil
	}
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(*jsonFile, append(text, '\n'), 0o644)
}
