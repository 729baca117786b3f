package blackbox

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"ichido/tests/harness"
)

const adminToken, readToken = "admin-5d1c7e0b94a3f268", "read-a07c3be19f4d8625"

var tokenEnv = []string{"ICHIDO_ADMIN_TOKEN=" + adminToken, "ICHIDO_READ_TOKEN=" + readToken}

// withToken gives the same host to a caller with another token, or none.
func (w *world) withToken(token string) *world {
	host, api := *w.host, *w.host.API
	host.API, api.Token = &api, token
	return w.via(&host)
}

type apiRoute struct{ method, path string }

// apiRoutes lists every operation under /v1 in the host's own document, so that none is forgotten.
// The paths name the transform t and the module puppet.
func (w *world) apiRoutes(topic string) (routes []apiRoute) {
	w.t.Helper()
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	_, err := w.host.API.Call("GET", "/openapi.json", nil, &document)
	noError(w.t, err)
	fill := strings.NewReplacer("modules/{name}", "modules/puppet", "{name}", "t", "{n}", "1", "{version}", "1", "{topic}", topic)
	for path, operations := range document.Paths {
		for method := range operations {
			if strings.HasPrefix(path, "/v1/") {
				routes = append(routes, apiRoute{strings.ToUpper(method), fill.Replace(path)})
			}
		}
	}
	wantEqual(w.t, "the routes are listed", len(routes) > 25, true)
	return routes
}

// wantStartRefused requires a host to exit at once, with a message that has all the parts.
func (w *world) wantStartRefused(host *harness.Host, parts ...string) {
	w.t.Helper()
	noError(w.t, host.Start())
	status, err := host.WaitExit(harness.Patience)
	noError(w.t, err)
	wantEqual(w.t, "it exited with an error", status == 1 || status == 2, true)
	wantContains(w.t, "the message", host.Log(), parts...)
}

func TestTokensGuardEveryRoute(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	noError(t, w.newHost(harness.HostOptions{Env: tokenEnv, Flags: []string{"--log-level", "debug"}}).Restart())
	admin, reader := w.withToken(adminToken), w.withToken(readToken)
	spec := admin.pipe("t", "puppet", 1)
	admin.deploy("t", spec)
	catalog := w.endsOf(w.internal("catalog"), spec.Inputs[0])

	for _, route := range append(w.apiRoutes(spec.Inputs[0]), apiRoute{"GET", "/metrics"}) {
		for _, header := range []string{
			"Accept: */*", "Authorization: Bearer", "Authorization: Basic " + adminToken,
			"Authorization: Bearer " + adminToken[:len(adminToken)-1], "Authorization: Bearer " + adminToken + "0",
		} {
			reply := w.wantStatus(401, route.method, route.path, nil, header)
			wantProblem(t, reply.Problem(), 401, "unauthorized")
			wantContains(t, "WWW-Authenticate", reply.Header.Get("WWW-Authenticate"), "Bearer")
		}
		if route.method != "GET" {
			wantProblem(t, reader.wantStatus(403, route.method, route.path, nil).Problem(), 403, "read-only")
		} else if reply := reader.request("GET", route.path, nil); slices.Contains([]int{401, 403}, reply.Status) {
			t.Fatalf("the read-only token may not GET %s: %s", route.path, reply.Body)
		}
	}
	wantEqual(t, "the catalog's and the input's ends", w.endsOf(w.internal("catalog"), spec.Inputs[0]), catalog)
	for _, open := range []string{"/healthz", "/readyz", "/openapi.json", "/"} {
		w.wantStatus(200, "GET", open, nil)
	}
	for role, caller := range map[string]*world{"admin": admin, "read": reader} {
		cluster, err := caller.host.API.Cluster()
		noError(t, err)
		wantEqual(t, "the role", cluster.Role, role)
	}

	t.Log("behind a proxy, any name may be the host's")
	admin.wantStatus(200, "POST", "/v1/transforms/t/pause", nil, "Host: ichido.example", "Origin: https://ichido.example", "Ichido-Author: night-shift")
	revisions := reader.historyOf("t").Revisions
	wantEqual(t, "the authors", []string{revisions[0].Author, revisions[1].Author}, []string{"night-shift (admin)", "admin"})

	t.Log("the command line")
	w.wantRefusal([]string{"list"}, "token")
	wantContains(t, "list", reader.cli("list"), "puppet")
	reader.wantRefusal([]string{"resume", "t"}, "read-only")
	w.cli("resume", "t", "--token", adminToken)
	wantAbsent(t, "the help", admin.cli("list", "--help"), adminToken)
	wantAbsent(t, "the host's log", w.host.Log(), adminToken[:len(adminToken)-1], readToken)
}

func TestUnsafeTokensAndListenersAreRefused(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	for _, env := range [][]string{nil, {"ICHIDO_ADMIN_TOKEN="}} {
		host := w.newHost(harness.HostOptions{Env: env})
		// The test holds the port, so that even a host without the check could not listen on it.
		held, err := net.Listen("tcp", host.Addr)
		noError(t, err)
		defer held.Close()
		host.Args[slices.Index(host.Args, host.Addr)] = strings.Replace(host.Addr, "127.0.0.1", "0.0.0.0", 1)
		w.wantStartRefused(host, "ICHIDO_ADMIN_TOKEN")
	}
	same := w.newHost(harness.HostOptions{Env: []string{"ICHIDO_ADMIN_TOKEN=" + adminToken, "ICHIDO_READ_TOKEN=" + adminToken}})
	w.wantStartRefused(same, "ICHIDO_READ_TOKEN")
	wantAbsent(t, "the message", same.Log(), adminToken)
}

// Every request goes to the test's own host. Only its headers are those of a foreign page.
func TestWithoutTokensOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	w.put("t", spec)
	_, port, err := net.SplitHostPort(w.host.Addr)
	noError(t, err)

	for _, route := range append(w.apiRoutes(spec.Inputs[0]), apiRoute{"GET", "/metrics"}) {
		for _, headers := range [][]string{
			{"Origin: https://elsewhere.example"},
			{"Origin: null"},
			{"Origin: http://127.0.0.1:1"},
			{"Origin: " + w.host.URL + ".elsewhere.example"},
			{"Host: localhost.elsewhere.example:" + port},
			{"Host: 127.0.0.1.elsewhere.example:" + port},
			{"Host: rebound.example:" + port, "Origin: http://rebound.example:" + port},
		} {
			reply := w.wantStatus(403, route.method, route.path, nil, headers...)
			wantProblem(t, reply.Problem(), 403, "forbidden-origin")
			wantEqual(t, "the CORS header", reply.Header.Get("Access-Control-Allow-Origin"), "")
		}
	}
	wantList(t, "the changes", w.historyOf("t").changes(), []string{"create"})

	for _, name := range []string{"127.0.0.1", "localhost", "[::1]"} {
		own := fmt.Sprintf("%s:%s", name, port)
		w.wantStatus(200, "POST", "/v1/transforms/t/pause", nil, "Host: "+own, "Origin: http://"+own)
	}
	console := w.wantStatus(200, "GET", "/", nil).Header
	wantContains(t, "the console's policy", console.Get("Content-Security-Policy"), "frame-ancestors 'none'")
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	authority := newAuthority(t)
	server := authority.issue(t, "host")
	host := w.newHost(harness.HostOptions{Env: tokenEnv, Flags: []string{"--tls-cert", server.certFile, "--tls-key", server.keyFile}})
	roots := x509.NewCertPool()
	roots.AddCert(authority.parsed)
	host.API = &harness.API{URL: "https://" + host.Addr, Token: adminToken, HTTP: &http.Client{
		Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	}}
	noError(t, host.Restart())

	t.Log("a client that never shakes hands holds up no other")
	silent, err := net.Dial("tcp", host.Addr)
	noError(t, err)
	defer silent.Close()
	in, out := w.topic("in", 1), w.topic("out", 1)
	w.send(in, "a")
	w.cli("deploy", guestPath(t, "identity"), "--input", in, "--output", out, "--ca-cert", authority.certFile)
	w.drain("identity")
	wantEqual(t, "consume", w.cli("consume", out, "--ca-cert", authority.certFile), "a\n")

	w.wantRefusal([]string{"list"}, "certificate")
	w.wantRefusal([]string{"list", "--ca-cert", newAuthority(t).certFile}, "certificate")
	if reply, err := (&harness.API{URL: host.URL}).Do("GET", "/healthz", nil); err == nil && reply.Status == 200 {
		t.Fatal("the host answers plain HTTP")
	}
	if old, err := tls.Dial("tcp", host.Addr, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}); err == nil {
		old.Close()
		t.Fatal("the host accepts TLS 1.1")
	}

	t.Log("half a key pair, or the wrong half")
	w.wantStartRefused(w.newHost(harness.HostOptions{Flags: []string{"--tls-cert", server.certFile}}), "--tls-key")
	w.wantStartRefused(w.newHost(harness.HostOptions{Flags: []string{"--tls-cert", server.certFile, "--tls-key", authority.keyFile}}), authority.keyFile)
}
