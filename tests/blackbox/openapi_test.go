package blackbox

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"ichido/tests/harness"
)

const schemathesisVersion = "4.32.5"

// installSchemathesis fills a virtual environment in the user's cache once, and returns the program.
func installSchemathesis(t *testing.T) string {
	t.Helper()
	cache := os.Getenv("ICHIDO_CACHE_DIR")
	if cache == "" {
		home, err := os.UserHomeDir()
		noError(t, err)
		cache = filepath.Join(home, ".cache", "ichido")
	}
	venv := filepath.Join(cache, "tools", "schemathesis-"+schemathesisVersion)
	complete := filepath.Join(venv, "complete")
	if _, err := os.Stat(complete); err != nil {
		mustSucceed(t, harness.Command{Path: "python3", Args: []string{"-m", "venv", "--clear", venv}})
		mustSucceed(t, harness.Command{Path: filepath.Join(venv, "bin", "pip"), Args: []string{
			"install", "--quiet", "--no-compile", "schemathesis==" + schemathesisVersion, "hypothesis==6.177.3",
		}})
		noError(t, os.WriteFile(complete, nil, 0o644))
	}
	return filepath.Join(venv, "bin", "schemathesis")
}

func TestNoRequestGetsAReplyOutsideTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	// The requests create and fill whatever topics they think of, so they get a broker to themselves.
	kafka := ownKafka(t, harness.KafkaOptions{})
	noError(t, kafka.Start())
	schemathesis := installSchemathesis(t)
	noError(t, kafka.WaitReady())
	w := worldOn(t, kafka.Bootstrap())
	noError(t, w.newHost(harness.HostOptions{Env: tokenEnv}).Restart())
	w = w.withToken(adminToken)

	// A transform with something in every list, so that replies are more than 404s and empty arrays.
	spec := w.deadLettering(w.pipe("puppet", "puppet", 2))
	spec.State = true
	in := spec.Inputs[0]
	w.send(in, "!put a hex:ff; log info hello; pass", "!fail", "\xff")
	w.put("puppet", spec)
	w.drain("puppet")
	spec.OnError = "halt"
	w.deploy("puppet", spec)
	w.wantVerdict("puppet", w.startRollout("puppet", configured(spec, "TAG=x"), harness.Guard{DeadlineSeconds: 1}), "rejected")
	w.produce(in, onPartition(1, "!trap")...)
	w.waitHalt("puppet", "record-failed")

	existing := fmt.Sprintf("[parameters]\n\"path.name\" = \"puppet\"\n\"path.version\" = 1\n\"path.topic\" = %q\n\"query.topic\" = %[1]q\n", in)
	for _, pass := range []struct {
		config string
		flags  []string
	}{
		{existing, []string{"--phases", "fuzzing", "--include-method", "GET"}},
		{existing, []string{"--phases", "coverage,fuzzing", "--exclude-method", "GET", "--exclude-method", "DELETE"}},
		{existing, []string{"--phases", "fuzzing", "--include-method", "DELETE"}},
		{"", []string{"--phases", "fuzzing"}},
	} {
		result := mustSucceed(t, harness.Command{Path: schemathesis, Dir: t.TempDir(), Env: []string{"NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"}, Args: append([]string{
			"--config-file", tempFile(t, "schemathesis.toml", pass.config), "run", w.host.URL + "/openapi.json", "--url", w.host.URL,
			"--header", "Authorization: Bearer " + adminToken, "--max-redirects", "0", "--request-timeout", "60",
			"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance",
			"--seed", "1", "--max-examples", "15", "--generation-database", "none", "--no-shrink",
			"--suppress-health-check", "all", "--warnings", "off", "--no-color",
		}, pass.flags...)})
		wantMatch(t, "the summary", result.Stdout, `[1-9]\d* generated, [1-9]\d* passed`)
		t.Log(result.Stdout)
	}
	wantAbsent(t, "the host's log", w.host.Log(), "panicked")
	w.wantStatus(200, "GET", "/readyz", nil)
}
