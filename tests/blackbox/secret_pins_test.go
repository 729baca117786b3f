package blackbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"ichido/tests/harness"
)

// saltedSpec is a puppet "t" that answers each record with its secret.
func (w *world) saltedSpec(partitions int) harness.Spec {
	spec := configured(w.pipe("t", "puppet", partitions), "SCRIPT=config SALT")
	spec.Secrets, spec.Stamp = map[string]harness.Secret{"SALT": {File: "salt"}}, true
	return spec
}

// startSaltedHost starts a host with a secrets folder of its own, and returns the secret's file.
func (w *world) startSaltedHost(salt string) (*harness.Host, string) {
	file := tempFile(w.t, "salt", salt)
	return w.startHost("--secrets-dir", filepath.Dir(file)), file
}

// waitMismatch waits until this host, and no other, says that its secret is not the pinned one.
func (w *world) waitMismatch(host *harness.Host) harness.StatusProblem {
	w.t.Helper()
	id := hostID(w.t, host)
	return w.waitFor("t", "to have a secret-mismatch only on "+id, func(t harness.Transform) bool {
		return len(t.Status.Problems) > 0 && !slices.ContainsFunc(t.Status.Problems, func(p harness.StatusProblem) bool {
			return p.Host != id || p.Code != "secret-mismatch"
		})
	}).Status.Problems[0]
}

func TestOneRevisionNeverRunsWithTwoValuesOfASecret(t *testing.T) {
	t.Parallel()
	const before, after = "salt-7c41e09ab2", "salt-d85f3316c0"
	w := emptyWorld(t)
	first, firstFile := w.startSaltedHost(before)
	second, secondFile := w.startSaltedHost(before)
	spec := w.saltedSpec(2)
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	load := w.startStream(in, roundRobin(2))
	w.waitStamped(out, 1, 2)

	t.Log("a host that restarts with another value says so, and the other does the work")
	w.stopHost(second)
	noError(t, os.WriteFile(secondFile, []byte(after), 0o600))
	noError(t, second.Restart())
	message := w.waitMismatch(second).Message
	wantContains(t, "the problem", message, "file:salt", "rotate-secrets")
	wantAbsent(t, "the problem", message, before, after)

	t.Log("other revisions keep the pin, whichever host is asked for them")
	w.via(second).put("t", configured(spec, "TAG=x"))
	w.waitStamped(out, 2, 2)
	w.via(second).cli("rollback", "t", "--to", "1")
	w.waitStamped(out, 3, 2)
	w.waitMismatch(second)

	t.Log("a rotation pins the value of the host that answers")
	w.via(second).cli("rotate-secrets", "t")
	w.waitStamped(out, 4, 2)
	w.waitMismatch(first)
	noError(t, os.WriteFile(firstFile, []byte(after), 0o600))
	w.waitOwners("t", 2, 2)

	sent := load.finish()
	w.drain("t")
	outputs := w.read(out)
	wantEqual(t, "outputs", len(outputs), len(sent))
	for _, r := range outputs {
		wantEqual(t, "the secret under revision "+headerOf(r, "ichido.revision"), string(r.Value),
			map[bool]string{false: before, true: after}[stampOf(t, r, "revision") == 4])
	}
	wantList(t, "the changes", w.historyOf("t").changes(), []string{"create", "update", "rollback", "rotate"})
	wantAbsent(t, "the catalog", w.topicText(w.internal("catalog")), before, after)
}

func TestLoneHostProcessesNothingWithAChangedSecret(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	host, file := w.startSaltedHost("salt-before")
	spec := w.saltedSpec(1)
	w.send(spec.Inputs[0], "a")
	w.put("t", spec)
	w.drain("t")

	w.stopHost(host)
	noError(t, os.WriteFile(file, []byte("salt-after"), 0o600))
	w.send(spec.Inputs[0], "b")
	noError(t, host.Wipe())
	noError(t, host.Restart())
	w.waitMismatch(host)
	w.wantValues(spec.Outputs[0], "salt-before")

	rotated, err := host.API.RotateSecrets("t")
	noError(t, err)
	wantEqual(t, "the revision", rotated.Revision, 2)
	w.drain("t")
	w.wantValues(spec.Outputs[0], "salt-before", "salt-after")

	t.Log("a rotation needs no restart")
	noError(t, os.WriteFile(file, []byte("salt-last"), 0o600))
	w.cli("rotate-secrets", "t")
	w.waitState("t", "running")
	w.send(spec.Inputs[0], "c")
	w.drain("t")
	w.wantValues(spec.Outputs[0], "salt-before", "salt-after", "salt-last")
}
