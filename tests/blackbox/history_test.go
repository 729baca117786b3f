package blackbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"ichido/tests/harness"
)

// cliJSON runs an operating command with --json, and decodes what it printed.
func cliJSON[T any](w *world, args ...string) (document T) {
	w.t.Helper()
	printed := w.cli(append(args, "--json")...)
	if err := json.Unmarshal([]byte(printed), &document); err != nil {
		w.t.Fatalf("ichido %q printed %.2000q: %v", args, printed, err)
	}
	return document
}

// wantRefusal requires a command to exit with 1 and a message that has all the parts.
func (w *world) wantRefusal(args []string, parts ...string) {
	w.t.Helper()
	result := w.cliWith("", args...)
	if result.Exit != 1 {
		w.t.Fatalf("ichido %q was not refused: %s", args, result)
	}
	wantContains(w.t, "the message", result.Stderr, parts...)
}

// wantStatus sends a request that must be answered with this status.
func (w *world) wantStatus(status int, method, path string, body any, headers ...string) harness.Reply {
	w.t.Helper()
	reply := w.request(method, path, body, headers...)
	if reply.Status != status {
		w.t.Fatalf("%s %s %q: got %d %.2000s, want %d", method, path, headers, reply.Status, reply.Body, status)
	}
	return reply
}

type transformHistory struct {
	Revisions []harness.Revision
	Rollouts  []harness.Rollout
}

func (w *world) historyOf(name string) (history transformHistory) {
	w.t.Helper()
	_, err := w.host.API.Call("GET", harness.TransformPath(name)+"/revisions", nil, &history)
	noError(w.t, err)
	return history
}

// changes lists the kinds of change, oldest first.
func (h transformHistory) changes() (changes []string) {
	for _, revision := range slices.Backward(h.Revisions) {
		changes = append(changes, revision.Change)
	}
	return changes
}

func TestHistoryAndRollback(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.pipe("t", "puppet", 1), "PREFIX=good:")
	in, out, path := spec.Inputs[0], spec.Outputs[0], harness.TransformPath("t")
	process := func(value string) {
		w.waitState("t", "running")
		w.send(in, value)
		w.drain("t")
	}
	cliAs := func(login string, args ...string) {
		mustSucceed(t, harness.Command{Args: append(args, "--url", w.host.URL), Env: []string{"USER=" + login}})
	}
	began := time.Now().UnixMilli()

	w.wantStatus(201, "PUT", path, spec, "Ichido-Author: release-job")
	process("a")
	w.uploadNextPuppet("second")
	w.wantStatus(200, "PUT", path, spec)
	wantEqual(t, "the revision after the same spec again", w.transform("t").Revision, 1)
	cliAs("deployer", "deploy", "--name", "t", "--version", "2", "--set", "PREFIX=bad:")
	process("b")
	w.wantStatus(200, "POST", path+"/pause", nil)
	w.wantStatus(200, "POST", path+"/resume", nil)

	t.Log("a bare rollback looks past the pause")
	cliAs("on-call", "rollback", "t")
	process("c")
	_, err := w.host.API.Rollback("t", 2)
	noError(t, err)
	process("d")
	w.wantValues(out, "good:a", "bad:b", "good:c", "bad:d")

	history := w.historyOf("t")
	var lines []string
	ceiling := time.Now().UnixMilli()
	for _, r := range history.Revisions {
		lines = append(lines, fmt.Sprint(r.Revision, " ", r.Change, " ", r.Author, " ", r.Spec.Version, " ", r.Spec.Config["PREFIX"], " ", r.Spec.Paused))
		wantEqual(t, fmt.Sprint("the time of revision ", r.Revision, " is in order"), began <= r.At && r.At <= ceiling, true)
		ceiling = r.At
	}
	wantList(t, "the history", lines, []string{
		"6 rollback anonymous 2 bad: false",
		"5 rollback on-call (anonymous) 1 good: false",
		"4 resume anonymous 2 bad: false",
		"3 pause anonymous 2 bad: true",
		"2 update deployer (anonymous) 2 bad: false",
		"1 create release-job (anonymous) 1 good: false",
	})
	wantEqual(t, "history --json", cliJSON[transformHistory](w, "history", "t"), history)
	wantContains(t, "history", w.cli("history", "t"), "release-job", "create", "rollback", "pause")

	t.Log("there is no way back to what never was, or to deleted code")
	_, err = w.host.API.Rollback("t", 99)
	wantProblem(t, err, 422, "invalid-request", "99")
	noError(t, w.host.API.DeleteVersion("puppet", 1))
	_, err = w.host.API.Rollback("t", 1)
	wantProblem(t, err, 422, "unknown-module", "puppet")
	w.wantRefusal([]string{"rollback", "t", "--to", "1"}, "puppet")
	wantEqual(t, "the history after refusals", w.historyOf("t"), history)
}

// raceOn sends one request from many callers at once, spread over the hosts.
func raceOn(t *testing.T, hosts []*harness.Host, send func(i int, api *harness.API) (harness.Reply, error)) (statuses []int) {
	t.Helper()
	const callers = 6
	statuses, errs := make([]int, callers), make([]error, callers)
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			var reply harness.Reply
			reply, errs[i] = send(i, hosts[i%len(hosts)].API)
			statuses[i] = reply.Status
		})
	}
	all.Wait()
	for _, err := range errs {
		noError(t, err)
	}
	slices.Sort(statuses)
	return statuses
}

func TestConditionalAndRepeatedWritesAcrossHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.via(w.startHost())
	hosts := []*harness.Host{w.host, other.host}
	spec, path := w.pipe("t", "puppet", 1), harness.TransformPath("t")

	t.Log("If-Match and If-None-Match")
	wantProblem(t, w.request("PUT", path, spec, `If-Match: "1"`).Problem(), 412, "revision-mismatch")
	w.wantStatus(201, "PUT", path, spec, "If-None-Match: *", "Idempotency-Key: create")
	wantProblem(t, other.request("PUT", path, spec, "If-None-Match: *").Problem(), 412, "revision-mismatch")
	wantEqual(t, "the ETag", other.wantStatus(200, "GET", path, nil).Header.Get("ETag"), `"1"`)
	wantProblem(t, w.request("PUT", path, spec, "If-Match: yesterday").Problem(), 412, "revision-mismatch", "revision 1")
	wantEqual(t, "racing updates of one revision", raceOn(t, hosts, func(i int, api *harness.API) (harness.Reply, error) {
		return api.Do("PUT", path, configured(spec, fmt.Sprint("TAG=", i)), `If-Match: "1"`)
	}), []int{200, 412, 412, 412, 412, 412})

	t.Log("a late retry gets the first answer, and undoes nothing")
	other.wantStatus(201, "PUT", path, spec, "If-None-Match: *", "Idempotency-Key: create")
	wantEqual(t, "racing retries", raceOn(t, hosts, func(_ int, api *harness.API) (harness.Reply, error) {
		return api.Do("PUT", path, configured(spec, "TAG=once"), `If-Match: "2"`, "Idempotency-Key: update")
	}), []int{200, 200, 200, 200, 200, 200})
	w.wantStatus(200, "POST", path+"/pause", nil, "Idempotency-Key: pause")
	w.wantStatus(200, "POST", path+"/resume", nil)
	other.wantStatus(200, "POST", path+"/pause", nil, "Idempotency-Key: pause")
	wantProblem(t, other.request("POST", path+"/resume", nil, "Idempotency-Key: pause").Problem(), 422, "idempotency-key-reused")
	wantProblem(t, w.request("PUT", path, configured(spec, "TAG=else"), "Idempotency-Key: create").Problem(), 422, "idempotency-key-reused")

	t.Log("keys outlive a host and its disk")
	other.host.Kill()
	noError(t, other.host.Wipe())
	noError(t, other.host.Restart())
	other.wantStatus(200, "POST", path+"/pause", nil, "Idempotency-Key: pause")
	wantList(t, "the changes", other.historyOf("t").changes(), []string{"create", "update", "update", "pause", "resume"})

	t.Log("a repeated delete spares the next transform of that name")
	w.wantStatus(204, "DELETE", path, nil, "Idempotency-Key: delete")
	successor := w.put("t", spec).ID
	other.wantStatus(204, "DELETE", path, nil, "Idempotency-Key: delete")
	wantEqual(t, "the transform", other.transform("t").ID, successor)

	t.Log("uploads and records are writes too")
	wasm, topic := wasmPadded(guestBytes(t, "puppet"), "second"), w.topic("records", 1)
	for _, via := range []*world{w, other} {
		via.wantStatus(201, "POST", "/v1/modules/puppet/versions", wasm, "Idempotency-Key: upload")
		via.wantStatus(200, "POST", "/v1/topics/"+topic+"/records", `{"records": [{"value": "pay"}]}`, "Idempotency-Key: produce")
	}
	w.wantValues(topic, "pay")
}
