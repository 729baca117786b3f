package blackbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ichido/tests/harness"
)

// wasmSlowToCompile has many functions, each a long chain of divisions, and is no transform.
func wasmSlowToCompile(functions int) []byte {
	number := func(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }
	sized := func(content []byte) []byte { return append(number(len(content)), content...) }
	name := func(text string) []byte { return sized([]byte(text)) }
	const localGet, divide, end = 0x20, 0x6d, 0x0b
	body := slices.Concat([]byte{0, localGet, 0}, slices.Repeat([]byte{localGet, 0, divide}, 500), []byte{end})
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		[]byte{1}, sized([]byte{1, 0x60, 1, 0x7f, 1, 0x7f}),
		[]byte{3}, sized(append(number(functions), make([]byte, functions)...)),
		[]byte{7}, sized(slices.Concat([]byte{1}, name("ichido:transform/batch-processor@0.1.0#process-batch"), []byte{0, 0})),
		[]byte{10}, sized(append(number(functions), slices.Repeat(sized(body), functions)...)))
}

// compilers lists the host's child processes.
func (w *world) compilers() (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		status, _ := os.ReadFile(file) // the process may have ended
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", w.host.Pid())) {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			noError(w.t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestCompilerIsConfinedAndItsDeathCostsOneUpload(t *testing.T) {
	t.Parallel()
	const uploads = 3
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	w.deploy("t", spec)
	refusals := make(chan error, uploads)
	for i := range uploads {
		go func() {
			_, err := w.host.API.Upload("slow", wasmSlowToCompile(10_000+i))
			refusals <- err
		}()
	}
	for i := range uploads {
		var compiler int
		waitUntil(t, "a confined compiler", func() error {
			running := w.compilers()
			if len(running) == 0 {
				return fmt.Errorf("none runs")
			}
			compiler = running[0]
			if score, _ := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", compiler)); string(score) != "1000\n" {
				return fmt.Errorf("its oom_score_adj is %q", score)
			}
			return nil
		})
		noError(t, syscall.Kill(compiler, syscall.SIGSTOP))
		limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", compiler))
		noError(t, err)
		wantMatch(t, "its limits", string(limits), `(?s)Max cpu time +600 .*Max data size +4294967296 `)

		w.send(spec.Inputs[0], fmt.Sprint("during ", i))
		w.drain("t")
		wantEqual(t, "the compilers that run at once", w.compilers(), []int{compiler})
		noError(t, syscall.Kill(compiler, syscall.SIGKILL))
		wantProblem(t, <-refusals, 422, "invalid-module", "signal 9", "4 GiB")
	}
	w.wantValues(spec.Outputs[0], "during 0", "during 1", "during 2")
	wantEqual(t, "a later upload's version", w.uploadAs("slow", guestBytes(t, "filter")).Version, 1)
}

func TestCompilerInheritsNoTokenOrSecret(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	noError(t, w.newHost(harness.HostOptions{Env: append([]string{"ICHIDO_SECRET_SALT=salt-7c41e09ab2"}, tokenEnv...)}).Restart())
	go w.withToken(adminToken).host.API.Upload("slow", wasmSlowToCompile(10_000))
	var environment []byte
	waitUntil(t, "a compiler", func() (err error) {
		for _, pid := range w.compilers() {
			// Until the child runs its own command, it is a copy of the host.
			if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(command) > 0 && !strings.Contains(string(command), w.cluster+"\x00") {
				environment, err = os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
				return errors.Join(err, syscall.Kill(pid, syscall.SIGKILL))
			}
		}
		return errors.New("none runs")
	})
	wantEqual(t, "its variables of Ichido's", regexp.MustCompile(`ICHIDO_\w*`).FindAllString(string(environment), -1), nil)
}
