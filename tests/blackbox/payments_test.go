package blackbox

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

var paymentsStages = []string{"price", "screen", "match", "totals"}

// copyPaymentsSample leaves out what a build in the sample's own folder has made.
func copyPaymentsSample(t *testing.T) project {
	p, sample := project{dir: t.TempDir(), cache: t.TempDir()}, os.DirFS("../../samples/payments")
	noError(t, fs.WalkDir(sample, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{"build", "ichido-sdk", "node_modules"}, path):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(p.dir, path), 0o755)
		}
		content, err := fs.ReadFile(sample, path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(p.dir, path), content, 0o600)
	}))
	return p
}

func TestPaymentsSampleAgreesWithSQL(t *testing.T) {
	t.Parallel()
	// The sample's code names its topics, so it gets a broker to itself.
	kafka := ownKafka(t, harness.KafkaOptions{})
	noError(t, kafka.Start())
	sample := copyPaymentsSample(t)
	sample.succeed(t, "", "test")

	noError(t, kafka.WaitReady())
	w := worldOn(t, kafka.Bootstrap())
	w.startHost()
	doomed := w.startHost()
	for topic, partitions := range map[string]int{"authorisations": 4, "rates": 2, "settlements": 3} {
		noError(t, w.kafka.CreateTopic(topic, partitions))
	}
	noError(t, w.kafka.CreateTopic("merchants", 5, "cleanup.policy=compact"))
	producers, err := harness.StartStockProducers(w.brokers)
	noError(t, err)
	defer producers.Close()
	traffic, coin := newPaymentsTraffic(), rand.New(rand.NewPCG(3, 4))
	feed := func(from, to time.Time) {
		for _, batch := range traffic.batches(from, to) {
			noError(t, producers.Produce(batch, func(*kgo.Record) bool { return coin.IntN(2) == 0 }))
		}
	}
	midway := paymentsStart.Add(3 * paymentsDay)

	t.Log("three days, with a limit that is too low")
	feed(time.Time{}, midway)
	sample.edit(t, "screen/ichido.toml", `MINUTES = "3"`, `MINUTES = "1"`)
	sample.succeed(t, "", "apply", "--url", w.host.URL)
	waitUntil(t, "Tokyo's last day, which must not wait for the orphans", func() error {
		return harness.Unless(strings.Contains(fmt.Sprint(w.paymentsInSink("daily-totals")), `"end":"2026-03-07T15:00:00.000Z"`))
	})

	t.Log("the rest, while a host dies")
	for _, stage := range paymentsStages {
		waitUntil(t, "both hosts to share "+stage, func() error {
			owners, err := w.kafka.Owners(w.transform(stage))
			if err != nil {
				return err
			}
			return harness.Unless(len(owners) == 2)
		})
	}
	// As docs/time.md says, old records that come after a silence are loaded during a pause.
	for _, stage := range []string{"price", "match"} {
		w.cli("pause", stage)
		w.waitState(stage, "paused")
	}
	feed(midway, time.Now())
	approved := len(w.read("approved"))
	w.cli("resume", "match")
	w.cli("resume", "price")
	w.waitRecords("approved", approved+1)
	doomed.Kill()
	wrong := paymentsBySQL(t, traffic, "1")
	w.wantPayments(wrong)
	wantContains(t, "the totals", fmt.Sprint(valuesOf(w.read("daily-totals"))), `"replaces":{`)

	t.Log("the limit is mended, and the stage reprocessed")
	sample.edit(t, "screen/ichido.toml", `MINUTES = "1"`, `MINUTES = "3"`)
	revisions := w.revisions()
	revisions["screen"]++
	sample.succeed(t, "", "apply", "--url", w.host.URL)
	wantEqual(t, "the revisions", w.revisions(), revisions)
	w.cli("reprocess", "screen", "--from", "earliest", "--yes")
	right := paymentsBySQL(t, traffic, "3")
	w.wantPayments(right)

	t.Log("the traffic had every case in it")
	wantEqual(t, "whether the limit matters", slices.Equal(wrong["daily-totals"], right["daily-totals"]), false)
	wantContains(t, "the held payments", fmt.Sprint(right["held"]), "velocity", "no-rate")
	wantContains(t, "the orphans", fmt.Sprint(right["orphans"]), "unsettled", "unauthorised")
	wantMatch(t, "the totals", fmt.Sprint(right["daily-totals"]), `"end":"2026-03-09T04:[^}]*"start":"2026-03-08T05:`)
}
