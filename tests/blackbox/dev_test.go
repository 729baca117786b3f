package blackbox

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"ichido/tests/harness"
)

// devCommand gives the arguments of an `ichido dev` on free ports.
func devCommand(t *testing.T) (args []string, listen, broker string) {
	t.Helper()
	apiPort, err := harness.FreePort()
	noError(t, err)
	kafkaPort, err := harness.FreePort()
	noError(t, err)
	listen, broker = harness.Loopback(apiPort), harness.Loopback(kafkaPort)
	return []string{"dev", "--listen", listen, "--kafka-port", strconv.Itoa(kafkaPort), "--data-dir", t.TempDir()}, listen, broker
}

// devWorld prepares an `ichido dev`, but does not start it.
func devWorld(t *testing.T, flags ...string) *world {
	binary, err := harness.Binary()
	noError(t, err)
	args, listen, broker := devCommand(t)
	w := worldOn(t, broker)
	w.host = &harness.Host{
		Process: &harness.Process{Path: binary, Args: append(args, flags...), LogPath: filepath.Join(t.TempDir(), "dev.log")},
		API:     &harness.API{URL: "http://" + listen}, URL: "http://" + listen,
	}
	killAtEnd(t, w.host.Process)
	// SIGTERM first, so that a failed test takes the broker down too.
	t.Cleanup(func() { _, _ = w.host.Terminate(harness.Patience) })
	return w
}

func TestDevRunsKafkaAndKeepsItsData(t *testing.T) {
	t.Parallel()
	w := devWorld(t)
	broker := w.brokers
	stopBoth := func(signal syscall.Signal) {
		t.Helper()
		noError(t, w.host.Signal(signal))
		status, err := w.host.WaitExit(harness.Patience)
		noError(t, err)
		wantEqual(t, "the exit status", status, 0)
		if connection, err := net.Dial("tcp", broker); err == nil {
			connection.Close()
			t.Fatalf("the broker still listens after %s", signal)
		}
	}

	noError(t, w.host.Restart())
	spec := w.pipe("t", "identity", 1)
	w.put("t", spec)
	w.send(spec.Inputs[0], "first run")
	w.drain("t")
	wantContains(t, "what it printed", w.host.Log(), w.host.URL, broker)
	stopBoth(syscall.SIGINT)

	noError(t, w.host.Restart())
	w.send(spec.Inputs[0], "second run")
	w.drain("t")
	w.wantValues(spec.Outputs[0], "first run", "second run")
	stopBoth(syscall.SIGTERM)
}

func TestDevSaysWhatToDo(t *testing.T) {
	t.Parallel()
	fails := func(t *testing.T, args, env []string, advice ...string) {
		t.Helper()
		result, err := harness.Command{Args: args, Env: env}.Run()
		noError(t, err)
		wantEqual(t, "the exit status", result.Exit, 1)
		wantContains(t, "the message", result.Stderr, advice...)
	}
	occupy := func(t *testing.T, addr string) (port string) {
		listener, err := net.Listen("tcp", addr)
		noError(t, err)
		t.Cleanup(func() { listener.Close() })
		return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	t.Run("no Java", func(t *testing.T) {
		args, _, _ := devCommand(t)
		fails(t, args, []string{"PATH=" + t.TempDir()}, "Java 17", "Install")
	})
	t.Run("old Java", func(t *testing.T) {
		args, _, _ := devCommand(t)
		java := tempFile(t, "java", "#!/bin/sh\necho 'openjdk version \"11.0.2\"' >&2\n")
		noError(t, os.Chmod(java, 0o755))
		fails(t, args, []string{"PATH=" + filepath.Dir(java)}, "Java 17", "11", "Install")
	})
	t.Run("no Maven", func(t *testing.T) {
		args, _, _ := devCommand(t)
		java, err := exec.LookPath("java")
		noError(t, err)
		onlyJava := t.TempDir()
		noError(t, os.Symlink(java, filepath.Join(onlyJava, "java")))
		fails(t, args, []string{"PATH=" + onlyJava, "ICHIDO_CACHE_DIR=" + t.TempDir()}, "Maven", "Install")
	})
	t.Run("Kafka's port in use", func(t *testing.T) {
		args, _, broker := devCommand(t)
		fails(t, args, nil, occupy(t, broker), "in use", "--kafka-port")
	})
	t.Run("the API's port in use", func(t *testing.T) {
		args, listen, _ := devCommand(t)
		fails(t, args, nil, occupy(t, listen), "in use", "--listen")
	})
}
