package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
)

var shared *cluster

func TestMain(m *testing.M) {
	if brokers, run, isCopier := strings.Cut(os.Getenv(copierVariable), " "); isCopier {
		fmt.Println(copyAtLeastOnce(brokers, run))
		os.Exit(1)
	}
	status := m.Run()
	if shared != nil {
		shared.close()
		if status == 0 {
			os.RemoveAll(shared.dir)
		} else {
			fmt.Println("logs and data are kept in", shared.dir)
		}
	}
	os.Exit(status)
}

func sharedCluster(t *testing.T) *cluster {
	if shared == nil {
		dir, err := os.MkdirTemp("", "ichido-chaos-")
		must(t, err)
		shared, err = startCluster(dir)
		must(t, err)
	}
	return shared
}

var namesGiven int

// uniqueName lets a test be repeated on the shared cluster, with -count.
func uniqueName(stem string) string {
	namesGiven++
	return fmt.Sprint(stem, "-", namesGiven)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSeedFixesTheSchedule(t *testing.T) {
	for i, l := range lanes {
		deal := func(seed uint64) string { return describe(l.deal(seed, i, 3*time.Minute)) }
		first, again, other := deal(1), deal(1), deal(2)
		if first != again || first == other {
			t.Errorf("%s: seed 1 gave %q, then %q; seed 2 gave %q", l.name, first, again, other)
		}
		for _, f := range l.deck {
			if !strings.Contains(first, f.name) {
				t.Errorf("%s: three minutes hold no %s", l.name, f.name)
			}
		}
	}
}

// A short schedule may miss any one fault, so those aimed at the commit are each injected here.
func TestCrashPointsAndLateRequests(t *testing.T) {
	p, err := startPipeline(sharedCluster(t), uniqueName("points"), 1, seedPlan{rate: 1000}.shape(), newJournal(t.Output()))
	must(t, err)
	defer p.close()
	aimed := []fault{
		{name: "late-offsets", inject: deliverLate(kmsg.TxnOffsetCommit)},
		{name: "late-commit", inject: deliverLate(kmsg.EndTxn)},
	}
	for _, point := range crashPoints {
		aimed = append(aimed, crashAt(point))
	}
	dice := rand.New(rand.NewPCG(1, 0))
	for _, f := range aimed {
		must(t, p.settle())
		must(t, harness.Wait(harness.Patience, f.name+" to take effect", func() error {
			detail, err := f.inject(p, dice)
			p.journal.outcome(f.name, detail, err)
			return err
		}))
	}
	must(t, p.awaitOutput(checker.Windows, harness.Patience))
	found, err := p.finish()
	must(t, err)
	if len(found) > 0 {
		t.Errorf("anomalies:\n%s", found)
	}
}

func TestShortSeededRun(t *testing.T) {
	result, err := runSeed(sharedCluster(t), seedPlan{seed: 1, length: 40 * second, rate: 2000}, t.Output())
	must(t, err)
	result.print(t.Output())
	if !result.passed() {
		t.Error("the checker found anomalies")
	}
	if sum(result.Faults) == 0 || result.Aborted == 0 || result.Letters == 0 || result.Windows == 0 || result.Joined == 0 || result.Revisions <= len(lettering) {
		t.Errorf("the run left a part of the workload untried: %s", result.summary())
	}
}
