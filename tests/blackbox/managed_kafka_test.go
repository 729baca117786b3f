package blackbox

import (
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"ichido/tests/harness"
)

func TestManagedKafka(t *testing.T) {
	t.Parallel()
	broker := startManagedBroker(t)
	for name, test := range map[string]func(*world, managedBroker){
		"tokens from a server":    tokensAreRenewedUnderLoad,
		"tokens from a file":      rotatedTokenFileIsRead,
		"a token for MSK":         iamTokenEqualsThatOfAWS,
		"a setting that it needs": refusedSettingIsNamed,
		"doctor":                  doctorExaminesTheCluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(worldOn(t, broker.plain), broker)
		})
	}
}

// countFor runs a counter under load until the condition holds.
func (w *world) countFor(what string, holds func() bool) harness.Spec {
	w.t.Helper()
	noError(w.t, w.host.WaitReady())
	spec := w.counterSpec(2)
	spec.Outputs, spec.CreateTopics = []string{w.name("created")}, true
	w.deploy("t", spec)
	load := w.startStream(spec.Inputs[0], countedKeys)
	offset, movedAt, longestPause := int64(0), time.Now(), time.Duration(0)
	w.waitFor("t", what, func(t harness.Transform) bool {
		wantEqual(w.t, "the problems", len(t.Status.Problems), 0)
		longestPause = max(longestPause, time.Since(movedAt))
		if now := offsetOf(t, 0); now > offset {
			offset, movedAt = now, time.Now()
		}
		return holds()
	})
	w.t.Logf("the committed offset stood still for at most %s", longestPause.Round(time.Millisecond))
	load.finish()
	w.drain("t")
	w.wantCounts(spec)
	return spec
}

func tokensAreRenewedUnderLoad(w *world, broker managedBroker) {
	server := startTokenServer(w.t)
	w.signingIn(broker.tokens, server.config)
	spec := w.countFor("to outlive several tokens", func() bool { return server.issued.Load() > 8 })

	w.t.Log("a server that refuses is named, and costs nothing")
	server.refuses.Store(true)
	load := w.startStream(spec.Inputs[0], countedKeys)
	w.waitUnready("kafka-denied", "token server.*401.*invalid_client")
	server.refuses.Store(false)
	load.finish()
	noError(w.t, w.host.WaitReady())
	w.drain("t")
	w.wantCounts(spec)
	wantAbsent(w.t, "the host's log", w.host.Log(), clientSecret, unsignedToken("")[:20])
}

func rotatedTokenFileIsRead(w *world, broker managedBroker) {
	file, began := tempFile(w.t, "token", ""), time.Now()
	go func() {
		for w.t.Context().Err() == nil {
			_ = errors.Join(os.WriteFile(file+".new", []byte(unsignedToken("kafka")+"\n"), 0o600), os.Rename(file+".new", file))
			time.Sleep(time.Second)
		}
	}()
	w.signingIn(broker.tokens, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.file="+file)
	w.countFor("to outlive its first token", func() bool { return time.Since(began) > 3*tokenLife/2 })
}

// overhearToken relays to the broker, and passes on the first token that a client sends.
func overhearToken(t *testing.T, broker string) (addr string, tokens chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { listener.Close() })
	tokens = make(chan string, 1)
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", broker)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(client, server); client.Close() }()
		sent, _ := io.ReadAll(io.TeeReader(client, server))
		server.Close()
		if match := regexp.MustCompile("auth=Bearer ([^\x01]+)\x01").FindSubmatch(sent); match != nil {
			select {
			case tokens <- string(match[1]):
			default:
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String(), tokens
}

func iamTokenEqualsThatOfAWS(w *world, broker managedBroker) {
	env := []string{"AWS_ACCESS_KEY_ID=MADEUPKEY", "AWS_SECRET_ACCESS_KEY=made/up+secret", "AWS_SESSION_TOKEN=made up/+=", "AWS_EC2_METADATA_DISABLED=true"}
	addr, tokens := overhearToken(w.t, broker.tokens)
	w.signingIn(addr, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=AWS_MSK_IAM\nsasl.aws.region=eu-west-1", env...)
	waitUntil(w.t, "a token", func() error { return harness.Unless(len(tokens) > 0) })
	parse := func(token string) (string, url.Values) {
		text, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(token))
		noError(w.t, err)
		parsed, err := url.Parse(string(text))
		noError(w.t, err)
		query := parsed.Query()
		query.Del("User-Agent")
		return parsed.Scheme + "://" + parsed.Host + parsed.Path + "?" + query.Encode(), query
	}
	ours, query := parse(<-tokens)
	theirs, _ := parse(runStock(w.t, env, "msk_token.py", "eu-west-1", query.Get("X-Amz-Date")))
	wantEqual(w.t, "the signed URL", ours, theirs)
	wantAbsent(w.t, "the host's log", w.host.Log(), "made/up+secret", query.Get("X-Amz-Signature"))
}

func refusedSettingIsNamed(w *world, _ managedBroker) {
	w.startHost()
	spec := w.counterSpec(1)
	_, err := w.host.API.Put("strict", spec)
	wantProblem(w.t, err, 422, "invalid-request", "cleanup.policy=compact")
	w.wantNoTopics(w.internal("strict"))
}

func doctorExaminesTheCluster(w *world, broker managedBroker) {
	examine := func(exit int, args ...string) map[string]string {
		result := runIchido(w.t, "", append([]string{"doctor", "--json", "--brokers", broker.tokens, "--cluster"}, args...)...)
		type check struct{ Check, Verdict, Detail, Remedy string }
		report := jsonLines[struct{ Checks []check }](w.t, result.Stdout)[0]
		wantEqual(w.t, "the exit status, with "+result.Stdout, result.Exit, exit)
		lines := map[string]string{}
		for _, c := range report.Checks {
			wantEqual(w.t, c.Check+" fails with no remedy", c.Verdict == "failed" && c.Remedy == "", false)
			lines[c.Check] = c.Verdict + ": " + c.Detail
		}
		return lines
	}
	server := startTokenServer(w.t)
	config := tempFile(w.t, "kafka.properties", server.config)
	checks := examine(0, w.cluster, "--kafka-config", config)
	for _, name := range []string{"version", "topic-ids", "topic-policy", "session", "commit", "abort", "fencing", "acls"} {
		wantMatch(w.t, name, checks[name], "^ok")
	}
	wantMatch(w.t, "replication", checks["replication"], "^warning")
	w.wantNoTopics(w.internal(""))

	checks = examine(1, "strict", "--kafka-config", config, "--schema-registry", startFakeRegistry(w.t).url)
	wantMatch(w.t, "the policy", checks["topic-policy"], "^failed.*cleanup.policy")
	wantMatch(w.t, "the registry", checks["registry"], "^failed.*401")
	server.refuses.Store(true)
	wantMatch(w.t, "the connection", examine(1, w.cluster, "--kafka-config", config)["connection"], "^failed.*invalid_client")
}
