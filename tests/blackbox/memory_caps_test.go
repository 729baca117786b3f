package blackbox

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// withinMemory runs work while the host may take only this much more memory. Its peak is checked
// too, since an allocator can fill space that it reserved before the cap.
func (w *world) withinMemory(moreMiB int, work func()) {
	w.t.Helper()
	before, err := w.host.MemoryMiB("VmHWM")
	noError(w.t, err)
	noError(w.t, w.host.CapMemory(moreMiB))
	work()
	w.wantStatus(200, "GET", "/readyz", nil)
	peak, err := w.host.MemoryMiB("VmHWM")
	noError(w.t, err)
	w.t.Logf("the host's peak went from %d to %d MiB", before, peak)
	wantEqual(w.t, "the peak is within the cap", peak-before <= moreMiB, true)
}

// waitWhileAlive is waitUntil, except that it ends early if the host does.
func (w *world) waitWhileAlive(what string, holds func() bool) {
	w.t.Helper()
	waitUntil(w.t, what, func() error {
		if !w.host.Running() {
			return harness.GiveUp(fmt.Errorf("the host has ended: %s", w.host.Fate()))
		}
		return harness.Unless(holds())
	})
}

func TestRequestsWithTooManyRecordsTakeLittleMemory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	w.deploy("t", spec)
	produce, preview := "/v1/topics/"+spec.Inputs[0]+"/records", harness.TransformPath("t")+"/preview"
	body := `{"records":[` + strings.Repeat("{},", 2_700_000) + "{}]}"

	w.withinMemory(320, func() {
		for path, atOnce := range map[string]int{produce: 8, preview: 4} {
			refusals := make([]error, atOnce)
			var requests sync.WaitGroup
			for i := range refusals {
				requests.Go(func() { _, refusals[i] = w.host.API.Call("POST", path, body, nil) })
			}
			requests.Wait()
			for _, refusal := range refusals {
				wantContains(t, "the field", wantProblem(t, refusal, 422, "invalid-request").Field, "records")
			}
		}
		w.wantStatus(200, "POST", produce, fields{"records": suppliedRecords("a")})
		w.drain("t")
	})
	w.wantValues(spec.Outputs[0], "a")
}

func TestClientsThatDoNotReadHoldLittleMemoryAndAreCutOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wasm := wasmPadded(guestBytes(t, "identity"), incompressible(32<<20))
	w.uploadAs("large", wasm)
	w.stopHost(w.host) // the upload's peak would hide a later one
	noError(t, w.host.Restart())
	ask := func() net.Conn { return w.beginRequest("GET "+harness.VersionPath("large", 1)+"/wasm", "\r\n", "") }

	w.withinMemory(400, func() {
		clients := []net.Conn{ask()}
		status, err := bufio.NewReader(clients[0]).ReadString('\n')
		noError(t, err)
		wantContains(t, "the first reply", status, "200")
		for range 29 {
			clients = append(clients, ask())
		}
		// Reading would let the reply go on. A write shows as well that the other end has closed.
		w.waitWhileAlive("the first client to be cut off", func() bool {
			_, err := io.WriteString(clients[0], "\r\n")
			if timeout, is := err.(net.Error); is && timeout.Timeout() {
				t.Fatal("the first client is still connected")
			}
			return err != nil
		})
		for _, client := range clients {
			client.Close()
		}
		downloaded, err := w.host.API.Download("large", 1)
		noError(t, err)
		wantEqual(t, "a client that reads gets the module", bytes.Equal(downloaded, wasm), true)
	})
}

func TestInputThatCompressesWellTakesLittleMemory(t *testing.T) {
	t.Parallel()
	const count = 1200
	w := newWorld(t)
	spec := configured(w.pipe("t", "puppet", 1), "SCRIPT=emit value=$offset")
	w.send(spec.Inputs[0], "first")
	w.put("t", spec)
	w.drain("t")
	w.pause("t")
	value := bytes.Repeat([]byte("x"), 900_000)
	records := make([]*kgo.Record, count-1)
	for i := range records {
		records[i] = &kgo.Record{Value: value}
	}
	noError(t, w.compressing(kgo.ZstdCompression()).Produce(addressed(spec.Inputs[0], records)...))

	w.withinMemory(512, func() {
		w.cli("resume", "t")
		w.waitWhileAlive("the outputs", func() bool {
			transform, err := w.host.API.Transform("t")
			return err == nil && (transform.Status.RecordsIn == count || transform.Status.State == "halted")
		})
	})
	w.wantValues(spec.Outputs[0], numbered("", count)...)
}
