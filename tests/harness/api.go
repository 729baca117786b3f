package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// API is a client of one host's HTTP API.
type API struct {
	URL   string
	Token string
	HTTP  *http.Client // optional, for TLS or another time-out
}

// Reply is any answer of the API.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Problem is an error document. The typed calls return it as their error.
type Problem struct {
	Status int
	Code   string
	Detail string
	Field  string
}

func (p *Problem) Error() string { return fmt.Sprintf("%d %s: %s", p.Status, p.Code, p.Detail) }

// Problem returns the reply's error document, or nil for a success.
func (r Reply) Problem() *Problem {
	if r.Status < 400 {
		return nil
	}
	problem := &Problem{}
	if json.Unmarshal(r.Body, problem) != nil {
		problem.Detail = string(r.Body)
	}
	problem.Status = r.Status
	return problem
}

// Connections are not kept, since hosts are killed between calls.
var plainHTTP = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Do sends a request; no status is an error. A body of bytes or a string goes as it is,
// any other as JSON. Headers are "Name: value".
func (a *API) Do(method, path string, body any, headers ...string) (Reply, error) {
	var payload []byte
	contentType := "application/json"
	switch body := body.(type) {
	case nil:
	case []byte:
		payload, contentType = body, "application/octet-stream"
	case string:
		payload = []byte(body)
	default:
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return Reply{}, err
		}
	}
	request, err := http.NewRequest(method, a.URL+path, bytes.NewReader(payload))
	if err != nil {
		return Reply{}, err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if a.Token != "" {
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	client := a.HTTP
	if client == nil {
		client = plainHTTP
	}
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, answer}, err
}

// Call is Do, except that a refusal is a *Problem error, and a success is decoded into a non-nil out.
func (a *API) Call(method, path string, body, out any, headers ...string) (Reply, error) {
	reply, err := a.Do(method, path, body, headers...)
	if err != nil {
		return reply, err
	}
	if problem := reply.Problem(); problem != nil {
		return reply, problem
	}
	if out != nil {
		if err := json.Unmarshal(reply.Body, out); err != nil {
			return reply, fmt.Errorf("%s %s answered %.500q: %w", method, path, reply.Body, err)
		}
	}
	return reply, nil
}

func call[T any](a *API, method, path string, body any) (T, error) {
	var out T
	_, err := a.Call(method, path, body, &out)
	return out, err
}

func (a *API) send(method, path string, body any) error {
	_, err := a.Call(method, path, body, nil)
	return err
}

// TransformPath is the route of a transform.
func TransformPath(name string) string { return "/v1/transforms/" + name }

// VersionPath is the route of a module's version.
func VersionPath(name string, version int) string {
	return fmt.Sprintf("/v1/modules/%s/versions/%d", name, version)
}

// Upload stores a module.
func (a *API) Upload(name string, wasm []byte) (Version, error) {
	return call[Version](a, "POST", "/v1/modules/"+name+"/versions", wasm)
}

// Modules lists the stored modules.
func (a *API) Modules() ([]Module, error) {
	out, err := call[struct{ Modules []Module }](a, "GET", "/v1/modules", nil)
	return out.Modules, err
}

// Download returns a version's bytes.
func (a *API) Download(name string, version int) ([]byte, error) {
	reply, err := a.Call("GET", VersionPath(name, version)+"/wasm", nil, nil)
	return reply.Body, err
}

// DeleteVersion deletes a version of a module.
func (a *API) DeleteVersion(name string, version int) error {
	return a.send("DELETE", VersionPath(name, version), nil)
}

// Put creates or updates a transform.
func (a *API) Put(name string, spec Spec) (Transform, error) {
	return call[Transform](a, "PUT", TransformPath(name), spec)
}

// Transform returns a transform with its status.
func (a *API) Transform(name string) (Transform, error) {
	return call[Transform](a, "GET", TransformPath(name), nil)
}

// Transforms lists the transforms.
func (a *API) Transforms() ([]Transform, error) {
	out, err := call[struct{ Transforms []Transform }](a, "GET", "/v1/transforms", nil)
	return out.Transforms, err
}

// Delete deletes a transform.
func (a *API) Delete(name string) error { return a.send("DELETE", TransformPath(name), nil) }

// ForceDelete deletes a transform even if later stages wait for it.
func (a *API) ForceDelete(name string) error {
	return a.send("DELETE", TransformPath(name)+"?force=true", nil)
}

// Pause pauses a transform.
func (a *API) Pause(name string) (Transform, error) {
	return call[Transform](a, "POST", TransformPath(name)+"/pause", nil)
}

// Resume resumes a transform.
func (a *API) Resume(name string) (Transform, error) {
	return call[Transform](a, "POST", TransformPath(name)+"/resume", nil)
}

// Rollback restores a revision's spec.
func (a *API) Rollback(name string, revision int) (Transform, error) {
	return call[Transform](a, "POST", TransformPath(name)+"/rollback", map[string]int{"revision": revision})
}

// Promote ends a rollout in the candidate's favour.
func (a *API) Promote(name string) (Transform, error) {
	return call[Transform](a, "POST", TransformPath(name)+"/promote", nil)
}

// CancelRollout ends a rollout, and leaves the current revision running.
func (a *API) CancelRollout(name string) error {
	return a.send("DELETE", TransformPath(name)+"/rollout", nil)
}

// RotateSecrets makes a revision that pins this host's values of the secrets.
func (a *API) RotateSecrets(name string) (Transform, error) {
	return call[Transform](a, "POST", TransformPath(name)+"/rotate-secrets", nil)
}

// Revisions returns a transform's history, newest first.
func (a *API) Revisions(name string) ([]Revision, error) {
	out, err := call[struct{ Revisions []Revision }](a, "GET", TransformPath(name)+"/revisions", nil)
	return out.Revisions, err
}

// Offsets returns a transform's progress.
func (a *API) Offsets(name string) ([]Offset, error) {
	out, err := call[struct{ Offsets []Offset }](a, "GET", TransformPath(name)+"/offsets", nil)
	return out.Offsets, err
}

// Reset moves a paused transform's progress.
func (a *API) Reset(name string, reset Reset) error {
	return a.send("PATCH", TransformPath(name)+"/offsets", reset)
}

// Reprocess replays a transform and every stage below it. Headers are as for Do.
func (a *API) Reprocess(name string, request Reprocess, headers ...string) (plan ReprocessPlan, err error) {
	_, err = a.Call("POST", TransformPath(name)+"/reprocess", request, &plan, headers...)
	return plan, err
}

// Skip passes over the record that a partition is halted on.
func (a *API) Skip(name string, skip Skip) error {
	return a.send("POST", TransformPath(name)+"/skip", skip)
}

// DeadLetters returns a transform's newest dead letters.
func (a *API) DeadLetters(name string, limit int) ([]Letter, error) {
	path := fmt.Sprintf("%s/dead-letters?limit=%d", TransformPath(name), limit)
	out, err := call[struct{ Letters []Letter }](a, "GET", path, nil)
	return out.Letters, err
}

// Redrive runs the dead letters again.
func (a *API) Redrive(name string) error {
	return a.send("POST", TransformPath(name)+"/redrive", nil)
}

// Logs returns a transform's newest log lines, oldest first.
func (a *API) Logs(name string) ([]LogLine, error) {
	out, err := call[struct{ Logs []LogLine }](a, "GET", TransformPath(name)+"/logs", nil)
	return out.Logs, err
}

// State reads committed state, by a query such as {"prefix": {"a"}}.
func (a *API) State(name string, query url.Values) (State, error) {
	return call[State](a, "GET", TransformPath(name)+"/state?"+query.Encode(), nil)
}

// Cluster describes the cluster as this host sees it.
func (a *API) Cluster() (Cluster, error) { return call[Cluster](a, "GET", "/v1/cluster", nil) }

// Metric sums this host's samples of a metric that carry all the labels, such as `transform="x"`.
func (a *API) Metric(name string, labels ...string) (float64, error) {
	reply, err := a.Call("GET", "/metrics", nil, nil)
	if err != nil {
		return 0, err
	}
	sum := 0.0
samples:
	for line := range strings.Lines(string(reply.Body)) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue samples
			}
		}
		words := strings.Fields(line)
		value, err := strconv.ParseFloat(words[len(words)-1], 64)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}

// WaitFor waits until a transform satisfies a condition, and returns it as it then was. One that
// is still taking in records may only be on a slow machine, so it gets up to three times the patience.
func (a *API) WaitFor(name, what string, holds func(Transform) bool) (transform Transform, err error) {
	for range 3 {
		err = Wait(Patience, name+" "+what, func() error {
			transform = Transform{}
			reply, err := a.Call("GET", TransformPath(name), nil, &transform)
			if err == nil && !holds(transform) {
				err = fmt.Errorf("it is %s", reply.Body)
			}
			return err
		})
		if err == nil || transform.Status.RateIn == 0 {
			break
		}
	}
	return transform, err
}

// WaitState waits for a transform's status.state.
func (a *API) WaitState(name, state string) (Transform, error) {
	return a.WaitFor(name, "to be "+state, func(t Transform) bool { return t.Status.State == state })
}
