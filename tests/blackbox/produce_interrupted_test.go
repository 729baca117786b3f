package blackbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestInterruptedProduceSaysWhereToGoOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	topic, want := w.topic("in", 1), make([]string, 35_000)
	for index := range want {
		want[index] = fmt.Sprint(index)
	}
	args := []string{"produce", topic, "--input", tempFile(t, "in.jsonl", strings.Join(want, "\n"))}

	// The signal comes while the reply to the first write is held back.
	host, err := url.Parse(w.host.URL)
	noError(t, err)
	proxy, started, isSent := httputil.NewSingleHostReverseProxy(host), make(chan *os.Process, 1), false
	proxy.ModifyResponse = func(*http.Response) error {
		if isSent || len(w.read(topic)) == 0 {
			return nil
		}
		isSent = true
		return (<-started).Signal(os.Interrupt)
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	var said strings.Builder
	command := exec.Command(w.host.Path, append(args, "--url", server.URL)...)
	command.Stderr = &said
	noError(t, command.Start())
	started <- command.Process
	_ = command.Wait()
	wantContains(t, "the message", said.String(), "interrupted", "--skip")

	w.cli(append(args, "--skip", regexp.MustCompile(`--skip (\d+)`).FindStringSubmatch(said.String())[1])...)
	wantList(t, "the values", valuesOf(w.read(topic)), want)
}
