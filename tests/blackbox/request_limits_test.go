package blackbox

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"ichido/tests/harness"
)

// beginRequest sends the start of a request, and leaves the connection open.
func (w *world) beginRequest(line, header, body string) net.Conn {
	w.t.Helper()
	connection, err := net.Dial("tcp", w.host.Addr)
	noError(w.t, err)
	w.t.Cleanup(func() { connection.Close() })
	noError(w.t, connection.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = fmt.Fprintf(connection, "%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n%s%s", line, w.host.Addr, header, body)
	noError(w.t, err)
	return connection
}

func problemFrom(t *testing.T, connection net.Conn) *harness.Problem {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	noError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	noError(t, err)
	return harness.Reply{Status: response.StatusCode, Body: body}.Problem()
}

func TestRequestsAreBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const put, upload = "PUT /v1/transforms/t", "POST /v1/modules/m/versions"
	length := func(bytes int) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n", bytes) }
	stalledSpec := w.beginRequest(put, length(100), `{"module": `)
	stalledUpload := w.beginRequest(upload, length(100), wasmHeader)
	stalledHeaders := w.beginRequest(put, "", "")
	dripping := w.beginRequest(put, length(1000), "")
	go func() {
		for range 1000 {
			if _, err := io.WriteString(dripping, " "); err != nil {
				return
			}
			time.Sleep(700 * time.Millisecond)
		}
	}()

	t.Log("a size is refused as it is announced, or as it is reached")
	wantProblem(t, problemFrom(t, w.beginRequest(upload, length(128<<20+1), "")), 413, "too-large")
	wantProblem(t, problemFrom(t, w.beginRequest(put, length(64<<20), "")), 413, "too-large")
	unannounced := w.beginRequest(put, "Transfer-Encoding: chunked\r\n\r\n", "")
	go func() {
		chunk := fmt.Sprintf("%x\r\n%s\r\n", 1<<20, strings.Repeat(" ", 1<<20))
		for range 64 {
			if _, err := io.WriteString(unannounced, chunk); err != nil {
				return
			}
		}
	}()
	wantProblem(t, problemFrom(t, unannounced), 413, "too-large")
	wantProblem(t, w.request("PUT", "/v1/transforms/t", strings.Repeat("[", 100_000)+"x").Problem(), 400, "bad-request")

	t.Log("previews past the limit are turned away, while records flow")
	spec := w.pipe("t", "puppet", 1)
	w.deploy("t", spec)
	replies := make([]harness.Reply, 12)
	var previews sync.WaitGroup
	for i := range replies {
		previews.Go(func() {
			replies[i], _ = w.host.API.Do("POST", "/v1/transforms/t/preview", fields{"records": suppliedRecords("!sleep 700", "!sleep 700")})
		})
	}
	w.send(spec.Inputs[0], "a")
	w.drain("t")
	previews.Wait()
	statuses := map[int]int{}
	for _, reply := range replies {
		if statuses[reply.Status]++; reply.Status != 200 {
			wantProblem(t, reply.Problem(), 429, "busy")
		}
	}
	wantEqual(t, fmt.Sprint("some ran and some did not, in ", statuses), len(statuses), 2)
	w.preview("t", fields{"last": 1})

	t.Log("slow senders have been dropped")
	for _, slow := range []net.Conn{stalledSpec, stalledUpload, dripping} {
		wantProblem(t, problemFrom(t, slow), 408, "slow-body")
	}
	_, err := io.ReadAll(stalledHeaders)
	noError(t, err)
}

func TestHealthIsAnsweredWhileAllConnectionsAreTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Until one is turned away; those that stall keep their places.
	waitUntil(t, "a refusal", func() error {
		for range 16 {
			w.beginRequest("PUT /v1/transforms/t", "", "")
		}
		probe := w.beginRequest("GET /v1/transforms", "Connection: close\r\n\r\n", "")
		problem := problemFrom(t, probe)
		return harness.Unless(problem != nil && problem.Status == 429)
	})
	response, err := http.ReadResponse(bufio.NewReader(w.beginRequest("GET /healthz", "\r\n", "")), nil)
	noError(t, err)
	defer response.Body.Close()
	wantEqual(t, "the status", response.StatusCode, 200)
	wantProblem(t, problemFrom(t, w.beginRequest("GET /v1/transforms", "\r\n", "")), 429, "busy")
}
