package blackbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// waitMetric waits until a metric of the transform t satisfies a condition.
func (w *world) waitMetric(name string, holds func(float64) bool, labels ...string) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprint("the metric ", name, labels), func() error {
		value, err := w.host.API.Metric("ichido_"+name, append(labels, `transform="t"`)...)
		if err == nil && !holds(value) {
			err = fmt.Errorf("it is %g", value)
		}
		return err
	})
}

func exactly(want float64) func(float64) bool { return func(got float64) bool { return got == want } }

func atLeast(want float64) func(float64) bool { return func(got float64) bool { return got >= want } }

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.pipe("t", "puppet", 1), "SCRIPT=pass; pass")
	spec.OnError, spec.Limits.RecordCPUMs = "skip", 300
	in := spec.Inputs[0]
	w.deploy("t", spec)
	for range 10 {
		w.produce(in, &kgo.Record{Key: []byte("key"), Value: []byte("1234567"), Timestamp: time.Now().Add(-time.Minute)})
	}
	for name, want := range map[string]float64{"records_in_total": 10, "records_out_total": 20, "bytes_in_total": 100, "bytes_out_total": 200} {
		w.waitMetric(name, exactly(want))
	}
	w.waitMetric("commits_total", atLeast(1))
	w.waitMetric("commit_seconds_count", atLeast(1))
	w.waitMetric("commit_seconds_bucket", atLeast(1), `le="+Inf"`)
	w.waitMetric("end_to_end_seconds_sum", atLeast(60))

	t.Log("errors by kind, and the guest's costs")
	w.send(in, "!fail", "!fail", "!fail", "!trap", "!trap", "!spin", "!emit topic=elsewhere", "!leak 20")
	for kind, want := range map[string]float64{"error": 3, "trap": 2, "limit": 1, "output": 1} {
		w.waitMetric("record_errors_total", exactly(want), fmt.Sprintf("kind=%q", kind))
	}
	w.waitMetric("guest_cpu_seconds_total", atLeast(0.3))
	w.waitMetric("guest_memory_bytes", atLeast(20<<20))
	w.waitFor("t", "to show the same counts", func(t harness.Transform) bool {
		return t.Status.RecordsIn == 18 && t.Status.RecordsOut == 20 && t.Status.Errors == 7
	})

	t.Log("lag behind a halt, there and in the recent history")
	spec.OnError = "halt"
	w.deploy("t", spec)
	w.send(in, "!fail", "a", "b")
	w.waitMetric("halted_partitions", exactly(1))
	w.waitMetric("lag_records", exactly(3))
	w.wantRecentHistory(3)
	w.cli("skip", "t")
	w.waitMetric("halted_partitions", exactly(0))
	w.waitMetric("lag_records", exactly(0))
	w.waitMetric("records_out_total", exactly(24))

	t.Log("an aborted transaction is counted by cause, and its records are not")
	usurper, err := w.kafka.New(kgo.TransactionalID(w.transform("t").Status.Group + "." + hostID(t, w.host) + ".0"))
	noError(t, err)
	defer usurper.Close()
	_, _, err = usurper.ProducerID(t.Context())
	noError(t, err)
	w.send(in, "c")
	w.waitMetric("aborts_total", atLeast(1), `cause="fenced"`)
	w.drain("t")
	w.waitMetric("records_out_total", exactly(26))

	// A point is a sample of two seconds or so, and may fall beside a single commit.
	waitUntil(t, "a latency in the recent history", func() error {
		w.send(in, "d")
		reply := w.wantStatus(200, "GET", harness.TransformPath("t")+"/history", nil)
		if !regexp.MustCompile(`"latency_ms":\d`).Match(reply.Body) {
			return fmt.Errorf("it is %s", reply.Body)
		}
		return nil
	})

	page := w.wantStatus(200, "GET", "/metrics", nil)
	wantMatch(t, "the content type", page.Header.Get("Content-Type"), `^(application/openmetrics-text|text/plain)`)
	for line := range strings.Lines(string(page.Body)) {
		wantMatch(t, "a line", line, `^(# (HELP|TYPE|UNIT) ichido_\w+ .+|# EOF|ichido_\w+(\{(\w+="[^"]*",?)*\})? [-+.\deE]+)\n$`)
	}
	w.cli("delete", "t")
	waitUntil(t, "a deleted transform's metrics to go", func() error {
		if strings.Contains(string(w.request("GET", "/metrics", nil).Body), `transform="t"`) {
			return errors.New("they are still there")
		}
		return nil
	})
}

// wantRecentHistory requires points in time order that show traffic and errors, and end with this lag.
func (w *world) wantRecentHistory(lag int64) {
	w.t.Helper()
	waitUntil(w.t, "the recent history", func() error {
		var history struct {
			Points []struct {
				At         int64
				Lag        *int64
				RateIn     float64 `json:"rate_in"`
				RateOut    float64 `json:"rate_out"`
				RateErrors float64 `json:"rate_errors"`
			}
		}
		reply, err := w.host.API.Call("GET", "/v1/transforms/t/history", nil, &history)
		noError(w.t, err)
		var at int64
		var in, out, failed, lagging bool
		for _, p := range history.Points {
			wantEqual(w.t, "the points are in order", p.At > at, true)
			at, lagging = p.At, p.Lag != nil && *p.Lag == lag
			in, out, failed = in || p.RateIn > 0, out || p.RateOut > 0, failed || p.RateErrors > 0
		}
		if !(in && out && failed && lagging) {
			return fmt.Errorf("it is %s", reply.Body)
		}
		return nil
	})
}

type logPage struct {
	Logs []harness.LogLine
	Next any
}

func (w *world) logPage(query string) (page logPage, messages []string) {
	w.t.Helper()
	_, err := w.host.API.Call("GET", "/v1/transforms/t/logs?"+query, nil, &page)
	noError(w.t, err)
	for _, line := range page.Logs {
		messages = append(messages, line.Message)
	}
	return page, messages
}

func TestGuestLogsComeFromEveryHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.via(w.startHost())
	spec := w.pipe("t", "puppet", 2)
	in := spec.Inputs[0]
	w.put("t", spec)
	owners := w.waitOwners("t", 2, 2).Status.Partitions
	w.send(in, "!log warn from zero")
	w.produce(in, onPartition(1, "!print from one")...)
	for _, via := range []*world{w, other} {
		via.waitLogged("t", "from zero")
		via.waitLogged("t", "from one")
		page, messages := via.logPage("")
		zero, one := page.Logs[slices.Index(messages, "from zero")], page.Logs[slices.Index(messages, "from one")]
		wantEqual(t, "levels and hosts", []string{zero.Level, zero.Host, one.Level, one.Host}, []string{"warn", owners[0].Host, "info", owners[1].Host})
	}

	t.Log("a reader may change hosts between pages")
	first, _ := w.logPage("")
	w.send(in, "!log info a; log info b; log info third")
	w.waitLogged("t", "third")
	other.waitLogged("t", "third")
	second, messages := other.logPage(fmt.Sprint("limit=2&after=", first.Next))
	wantList(t, "the second page", messages, []string{"a", "b"})
	_, messages = w.logPage(fmt.Sprint("after=", second.Next))
	wantList(t, "the third page", messages, []string{"third"})
	_, messages = w.logPage("limit=1")
	wantList(t, "the newest line", messages, []string{"third"})
	wantContains(t, "logs", other.cli("logs", "t"), "from zero", "from one")

	t.Log("logs -f shows each line once, and no escape sequence")
	follower := &harness.Process{Path: w.host.Path, Args: []string{"logs", "t", "-f", "--url", w.host.URL}, LogPath: filepath.Join(t.TempDir(), "followed")}
	killAtEnd(t, follower)
	noError(t, follower.Start())
	for i, text := range []string{"later on zero", "later on one", "the last line"} {
		w.produce(in, onPartition(int32(i%2), "!log info \x1b[2J"+text)...)
		waitUntil(t, "logs -f to show "+text, func() error {
			if followed := follower.Log(); !strings.Contains(followed, text) {
				return fmt.Errorf("it shows %q", followed)
			}
			return nil
		})
	}
	noError(t, follower.Signal(syscall.SIGINT))
	_, err := follower.WaitExit(harness.Patience)
	noError(t, err)
	for _, text := range []string{"from zero", "from one", "later on zero", "later on one"} {
		wantEqual(t, "lines with "+text, strings.Count(follower.Log(), text), 1)
	}
	wantAbsent(t, "logs -f", follower.Log(), "\x1b[2J")
}

func TestTrapHasANamedBacktrace(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		const namedFrame = `puppet\w*::\w+`
		w.send(spec.Inputs[0], "!panic out of luck")
		w.put(spec.Module, spec)
		halt := w.waitHalt(spec.Module, "record-failed").Halt
		wantEqual(t, "the kind", halt.Kind, "trap")
		wantContains(t, "the message", halt.Message, "out of luck")
		wantMatch(t, "the message", halt.Message, namedFrame)
		w.waitLogged(spec.Module, "::")
		wantMatch(t, "logs", w.cli("logs", spec.Module), namedFrame)
	})
}

func TestHostLogsAreJSON(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	// librdkafka's own lines must be JSON too, so it is made to write some.
	w.startHost("--log-format", "json", "--log-level", "debug", "-X", "debug=cgrp")
	spec := w.pipe("payments", "puppet", 1)
	w.send(spec.Inputs[0], "!print on standard output; eprint on standard error; fail two\nlines")
	w.put("payments", spec)
	w.waitHalt("payments", "record-failed")
	w.stopHost(w.host)

	warned := false
	for _, line := range jsonLines[fields](t, w.host.Log()) {
		_, err := time.Parse(time.RFC3339, fmt.Sprint(line["timestamp"]))
		noError(t, err)
		wantMatch(t, "the level", fmt.Sprint(line["level"]), `^(DEBUG|INFO|WARN|ERROR)$`)
		warned = warned || line["level"] != "DEBUG" && line["level"] != "INFO" && strings.Contains(fmt.Sprint(line), "transform:payments")
	}
	wantEqual(t, "a warning has the halted transform as a field", warned, true)
}

func TestLagOfAPausedTransformCountsOnlyRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	spec.Paused = true
	w.put("t", spec)
	for _, want := range []int64{2, 4} {
		noError(t, w.begin(spec.Inputs[0], onPartition(0, "a", "b")...).Commit())
		noError(t, w.begin(spec.Inputs[0], onPartition(0, "aborted")...).Abort())
		w.waitFor("t", fmt.Sprint("to have a lag of ", want), func(t harness.Transform) bool {
			at := t.Status.Partitions[0]
			return at.Lag != nil && *at.End == want/2*5 && *at.Lag == want
		})
	}
}

func TestLagIsKnownWhileNoWorkerCanRun(t *testing.T) {
	t.Parallel()
	w, secrets := emptyWorld(t), t.TempDir()
	w.startHost("--secrets-dir", secrets)
	waitLag := func(want int64) {
		w.waitFor("t", fmt.Sprint("to fail with a lag of ", want), func(t harness.Transform) bool {
			return t.Status.State == "failing" && t.Status.Lag != nil && *t.Status.Lag == want
		})
	}
	spec := w.pipe("t", "puppet", 2)
	spec.OnError = "skip"
	// A deploy cannot try a guest whose secret has yet to come.
	putBroken := func(secret string) {
		broken := spec
		broken.Secrets = map[string]harness.Secret{"INIT": {File: secret}}
		w.put("t", broken)
		w.waitProblem("t", "secret-missing")
		draft := filepath.Join(secrets, "draft")
		noError(t, errors.Join(os.WriteFile(draft, []byte("fail no licence"), 0o600), os.Rename(draft, filepath.Join(secrets, secret))))
		w.waitProblem("t", "guest-start-failed")
	}
	w.send(spec.Inputs[0], "a", "b", "c")

	t.Log("before any offset is committed")
	putBroken("one")
	waitLag(3)

	t.Log("on a host that has never heard from an owner")
	w.deploy("t", spec)
	w.drain("t")
	w.wantValues(spec.Outputs[0], "a", "b", "c")
	putBroken("two")
	w.stopHost(w.host)
	w.send(spec.Inputs[0], "d", "e")
	noError(t, w.host.Restart())
	waitLag(2)
}
