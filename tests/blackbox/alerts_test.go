package blackbox

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const metricsToken = "metrics-6c20f7be91d4"

// startPrometheus runs the shipped rules, with seconds in place of their minutes.
func startPrometheus(t *testing.T, targets ...string) (api *harness.API, alerts []string) {
	t.Helper()
	rules, err := os.ReadFile("../../packaging/alerts.yml")
	noError(t, err)
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(rules, -1) {
		alerts = append(alerts, string(match[1]))
	}
	quick := strings.Replace(regexp.MustCompile(`for: \d+m`).ReplaceAllString(string(rules), "for: 2s"), "> 300", "> 3", 1)
	config := fmt.Sprintf(`{global: {scrape_interval: 2s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: ichido, authorization: {credentials: %s}, static_configs: [{targets: ["%s"]}]}]}`,
		tempFile(t, "alerts.yml", quick), metricsToken, strings.Join(targets, `", "`))
	port, err := harness.FreePort()
	noError(t, err)
	prometheus := &harness.Process{Path: "prometheus", LogPath: filepath.Join(t.TempDir(), "log"), Args: []string{
		"--config.file", tempFile(t, "prometheus.yml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", harness.Loopback(port),
	}}
	killAtEnd(t, prometheus)
	noError(t, prometheus.Start())
	return &harness.API{URL: "http://" + harness.Loopback(port)}, alerts
}

// waitQuery waits until a query's series are just these, each as "ALERT TRANSFORM".
func waitQuery(t *testing.T, prometheus *harness.API, query string, want ...string) {
	t.Helper()
	waitUntil(t, fmt.Sprint(query, " to give ", want), func() error {
		var reply struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		_, err := prometheus.Call(http.MethodGet, "/api/v1/query?query="+query, nil, &reply)
		found := map[string]bool{}
		for _, series := range reply.Data.Result {
			found[strings.TrimSpace(series.Metric["alertname"]+" "+series.Metric["transform"])] = true
		}
		if got := slices.Sorted(maps.Keys(found)); err != nil || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("it gives %q, %v", got, err)
		}
		return nil
	})
}

// causeFaults gives each transform one fault, and returns the alert that each should raise.
func causeFaults(w *world) (alerts []string) {
	cause := func(alert, name string, prepare func(spec *harness.Spec)) harness.Spec {
		spec := w.pipe(name, "puppet", 1)
		prepare(&spec)
		w.put(name, spec)
		alerts = append(alerts, "Ichido"+alert+" "+name)
		return spec
	}
	cause("TransformHalted", "halted", func(s *harness.Spec) { w.send(s.Inputs[0], "!fail") })
	cause("LettersWaiting", "letters", func(s *harness.Spec) { *s = w.deadLettering(*s); w.send(s.Inputs[0], "!fail") })
	cause("HostCannotRunTransform", "secret", func(s *harness.Spec) {
		s.Secrets = map[string]harness.Secret{"S": {Env: "ICHIDO_SECRET_ABSENT"}}
		w.send(s.Inputs[0], "a", "b", "c")
	})
	cause("TransformLagging", "waiting", func(s *harness.Spec) {
		writer := w.pipe("paused-writer", "puppet", 1)
		writer.Paused, writer.Outputs = true, []string{w.topic("table", 1, "cleanup.policy=compact")}
		w.produce(writer.Inputs[0], keyed("k", "row"))
		w.put("paused-writer", writer)
		s.Tables = writer.Outputs
		w.send(s.Inputs[0], "a")
	})
	cause("EventTimeStalled", "timer", func(s *harness.Spec) {
		s.State = true
		w.produce(s.Inputs[0], dated(0, 0, "!timer event k +60000"))
	})
	cause("TransformCannotUseKafka", "registry", func(s *harness.Spec) { *s = likeItsInput(*s); w.send(s.Inputs[0], framed(1)) })
	gone := cause("TransformFailing", "gone", func(*harness.Spec) {})
	noError(w.t, w.kafka.DeleteTopic(gone.Inputs[0]))
	blocked := cause("InputBlocked", "blocked", func(*harness.Spec) {})
	open, err := w.kafka.New(kgo.TransactionalID(w.name("open")), kgo.TransactionTimeout(5*harness.Patience))
	noError(w.t, err)
	w.t.Cleanup(open.Close)
	noError(w.t, open.BeginTransaction())
	noError(w.t, open.ProduceSync(w.t.Context(), &kgo.Record{Topic: blocked.Inputs[0]}).FirstErr())
	late := cause("LateRecords", "late", func(s *harness.Spec) { s.State = true })
	// Every other record is late. The rest move time, so that it does not count as stalled.
	w.keepBusy(late.Inputs[0], func(i int) *kgo.Record { return dated(0, i/10-3600*(i%2), "!now event") })
	return alerts
}

func TestEachAlertFiresForItsFaultAlone(t *testing.T) {
	t.Parallel()
	const firing = `ALERTS{alertstate="firing"}`
	w, registry := emptyWorld(t), startFakeRegistry(t)
	env := append([]string{"ICHIDO_METRICS_TOKEN=" + metricsToken, "ICHIDO_SCHEMA_REGISTRY=" + registry.url, "ICHIDO_SCHEMA_REGISTRY_TOKEN=" + registryToken}, tokenEnv...)
	noError(t, w.newHost(harness.HostOptions{Env: env, Flags: []string{"--kafka-config", tempFile(t, "kafka.properties", "client.id="+w.cluster)}}).Restart())
	w = w.withToken(adminToken)
	healthy := w.counterSpec(2)
	w.deploy("t", healthy)
	w.startStream(healthy.Inputs[0], countedKeys)
	wantProblem(t, w.withToken(metricsToken).request("GET", "/v1/topics/"+healthy.Inputs[0]+"/records", nil).Problem(), 403, "metrics-only")

	port, err := harness.FreePort()
	noError(t, err)
	cutOff := w.newHost(harness.HostOptions{Brokers: harness.Loopback(port), Env: env})
	prometheus, shipped := startPrometheus(t, w.host.Addr, cutOff.Addr)
	waitQuery(t, prometheus, `ichido_transform_state{state="running"}`, "t")
	waitQuery(t, prometheus, firing, "IchidoHostDown")

	noError(t, cutOff.Start())
	registry.fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(500) })
	expected := append(causeFaults(w), "IchidoKafkaUnreachable")
	waitQuery(t, prometheus, firing, expected...)
	waitQuery(t, prometheus, `ichido_transform_lag_records{transform="secret"}==3`, "secret")
	waitQuery(t, prometheus, `ichido_transform_state_entries==23`, "t")
	waitQuery(t, prometheus, `ichido_transform_state_entries{transform="halted"}`)

	w.setQuota("producer_byte_rate", 1024)
	waitQuery(t, prometheus, `ALERTS{alertstate="firing",alertname="IchidoThrottled",transform="t"}`, "IchidoThrottled t")
	w.host.Kill()
	cutOff.Kill()
	waitQuery(t, prometheus, `ALERTS{alertstate="firing",owner="hosts",severity="page"}`, "IchidoAllHostsDown")

	for _, alert := range shipped {
		wantContains(t, "the alerts that were seen", fmt.Sprint(expected, "IchidoHostDown IchidoThrottled IchidoAllHostsDown"), alert)
	}
}
