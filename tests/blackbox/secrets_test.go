package blackbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ichido/tests/harness"
)

// topicText is all the committed bytes of a topic.
func (w *world) topicText(topic string) string {
	w.t.Helper()
	var text strings.Builder
	for _, r := range w.read(topic) {
		fmt.Fprintf(&text, "%s %s %s\n", r.Key, r.Value, r.Headers)
	}
	return text.String()
}

func TestSecretsReachOnlyTheGuest(t *testing.T) {
	t.Parallel()
	const salt, pepper = "salt-7c41e09ab2", "pepper-d85f3316c0"
	w := emptyWorld(t)
	noError(t, w.newHost(harness.HostOptions{
		Env:   []string{"ICHIDO_SECRET_SALT=" + salt},
		Flags: []string{"--secrets-dir", filepath.Dir(tempFile(t, "pepper", pepper+"\n")), "--log-level", "debug"},
	}).Restart())
	in, out, letters := w.topic("in", 1), w.topic("out", 1), w.topic("letters", 1)
	shown := w.cli("deploy", guestPath(t, "puppet"), "--name", "t", "--input", in, "--output", out,
		"--on-error", "dead-letter", "--dead-letter-topic", letters,
		"--secret", "SALT=env:ICHIDO_SECRET_SALT", "--secret", "PEPPER=file:pepper")
	w.send(in, "!config SALT; config PEPPER")
	w.drain("t")
	w.wantValues(out, salt, pepper)

	// From here on the guest's scripts are secrets too, so that it can say one with no record holding it.
	t.Log("a careless guest logs, prints, fails and panics with them")
	spec := w.transform("t").Spec
	careless := map[string]string{
		"logs":   "log-config SALT; log-config PEPPER",
		"prints": "print " + salt + "; eprint " + pepper,
		"fails":  "fail " + salt,
		"panics": "panic " + pepper,
	}
	w.stopHost(w.host)
	for name, script := range careless {
		w.host.Env = append(w.host.Env, fmt.Sprintf("ICHIDO_SECRET_%s=%s", strings.ToUpper(name), script))
	}
	noError(t, w.host.Restart())
	for name := range careless {
		spec.Secrets["SCRIPT"] = harness.Secret{Env: "ICHIDO_SECRET_" + strings.ToUpper(name)}
		w.deploy("t", spec)
		w.send(in, name)
		w.drain("t")
		shown += string(w.wantStatus(200, "POST", "/v1/transforms/t/preview", fields{"records": suppliedRecords("a", "!config SALT; emit key=k; config PEPPER")}).Body)
	}
	w.waitLogged("t", "SALT=[secret]")
	wantEqual(t, "letters", len(w.read(letters)), 2)
	wantContains(t, "the letters", w.topicText(letters), "[secret]")
	wantContains(t, "the previews", shown, "[secret]")

	t.Log("so do a candidate, a halting record and a guest that cannot start")
	spec.Secrets["SCRIPT"] = harness.Secret{Env: "ICHIDO_SECRET_LOGS"}
	w.deploy("t", spec)
	load := w.startStream(in, roundRobin(1))
	spec.Secrets["SCRIPT"] = harness.Secret{Env: "ICHIDO_SECRET_FAILS"}
	w.wantVerdict("t", w.startRollout("t", spec, harness.Guard{Records: 20}), "rejected")
	delete(spec.Secrets, "SCRIPT")
	id := w.startRollout("t", configured(spec, "SCRIPT=config SALT"), harness.Guard{Records: 20, MaxDifferenceRate: new(0.0)})
	wantEqual(t, "an example's kind", w.wantVerdict("t", id, "rejected").Tally.Examples[0].Kind, "difference")
	load.finish()
	spec.OnError, spec.Secrets["SCRIPT"] = "halt", harness.Secret{Env: "ICHIDO_SECRET_PANICS"}
	w.put("t", spec)
	w.waitFor("t", "to be on the new revision", func(t harness.Transform) bool { return t.Status.Partitions[0].Revision == t.Revision })
	w.send(in, "halts")
	wantContains(t, "the halt", w.waitHalt("t", "record-failed").Halt.Message, "[secret]")
	shown += w.cli("status", "t") + w.cli("history", "t") + w.cli("logs", "t") + w.cli("dead-letters", "t")
	for _, route := range append(w.apiRoutes(letters), apiRoute{"GET", "/metrics"}) {
		if route.method == "GET" {
			shown += string(w.request("GET", route.path, nil).Body)
		}
	}
	spec.Secrets["INIT"] = harness.Secret{Env: "ICHIDO_SECRET_FAILS"}
	shown += string(w.wantStatus(422, "PUT", harness.TransformPath("t"), spec).Body)

	w.stopHost(w.host)
	wantAbsent(t, "a reply", shown, salt, pepper)
	wantAbsent(t, "the host's log", w.host.Log(), salt, pepper)
	topics, err := w.kafka.Topics(w.internal(""))
	noError(t, err)
	wantContains(t, "the catalog", w.topicText(w.internal("catalog")), "ICHIDO_SECRET_SALT")
	for _, topic := range append(topics, letters) {
		wantAbsent(t, topic, w.topicText(topic), salt, pepper)
	}
	noError(t, filepath.WalkDir(w.host.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		wantAbsent(t, path, string(content), salt, pepper)
		return err
	}))
}

func TestSecretsComeOnlyFromTheirOwnPlaces(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	outside := tempFile(t, "outside", "not a secret of the host's")
	dir := filepath.Join(filepath.Dir(outside), "secrets")
	noError(t, os.Mkdir(dir, 0o700))
	noError(t, w.newHost(harness.HostOptions{Env: []string{"OTHER=not for guests"}, Flags: []string{"--secrets-dir", dir}}).Restart())
	spec := w.pipe("t", "puppet", 1)
	for _, secret := range []harness.Secret{
		{Env: "OTHER"}, {Env: "ICHIDO_ADMIN_TOKEN"}, {File: "../outside"}, {File: outside}, {File: ".."}, {}, {Env: "ICHIDO_SECRET_X", File: "x"},
	} {
		spec.Secrets = map[string]harness.Secret{"KEY": secret}
		_, err := w.host.API.Put("t", spec)
		wantContains(t, fmt.Sprintf("the field of %+v", secret), wantProblem(t, err, 422, "invalid-spec").Field, "secrets")
	}

	t.Log("a missing secret blames no record, and is picked up when it comes")
	spec.Secrets = map[string]harness.Secret{"KEY": {File: "late"}}
	w.send(spec.Inputs[0], "!config KEY; config OTHER")
	w.put("t", spec)
	wantContains(t, "the problem", w.waitProblem("t", "secret-missing").Message, "late")
	noError(t, os.Rename(tempFile(t, "late", "here now\r\n"), filepath.Join(dir, "late")))
	w.drain("t")
	w.wantValues(spec.Outputs[0], "here now", "")
}
