// Package harness runs real Ichido hosts against real Apache Kafka brokers on loopback.
// It shares no code with the product, and returns errors so that programs can use it as well as tests.
package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Patience is how long the harness waits for something that must happen. It is no speed limit.
const Patience = 120 * time.Second

// Binary returns the path of the ichido binary under test.
func Binary() (string, error) {
	return pathFromEnv("ICHIDO_BIN", "")
}

// ReleasedBinary returns the path of the release that an upgrade starts from.
func ReleasedBinary() (string, error) {
	if os.Getenv("ICHIDO_RELEASED_BIN") == "" {
		return "", errors.New("ICHIDO_RELEASED_BIN is not set: run `cargo xtask upgrade`")
	}
	return pathFromEnv("ICHIDO_RELEASED_BIN", "")
}

// GuestPath returns the path of a built test guest or sample, such as "identity".
func GuestPath(name string) (string, error) {
	return pathFromEnv("ICHIDO_GUESTS", name+".wasm")
}

// Guest returns the bytes of a built test guest or sample.
func Guest(name string) ([]byte, error) {
	path, err := GuestPath(name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Python returns an interpreter that has the stock Kafka clients.
func Python() (string, error) {
	return pathFromEnv("ICHIDO_PYTHON", "")
}

// CopySample copies a folder of projects, and puts the built guests that they name in its modules folder.
func CopySample(from, to string, guests ...string) error {
	err := errors.Join(os.CopyFS(to, os.DirFS(from)), os.MkdirAll(filepath.Join(to, "modules"), 0o755))
	for _, guest := range guests {
		wasm, readErr := Guest(guest)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(to, "modules", guest+".wasm"), wasm, 0o644))
	}
	return err
}

func pathFromEnv(variable, file string) (string, error) {
	base := os.Getenv(variable)
	if base == "" {
		return "", fmt.Errorf("%s is not set: run `cargo xtask test`", variable)
	}
	path, err := filepath.Abs(filepath.Join(base, file))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w: run `cargo xtask test`", variable, err)
	}
	return path, nil
}

// childEnv is our environment without Ichido's settings, plus extra.
// The cache's place is passed on, so that Kafka is fetched only once.
func childEnv(extra []string) []string {
	var env []string
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "ICHIDO_") || strings.HasPrefix(entry, "ICHIDO_CACHE_DIR=") {
			env = append(env, entry)
		}
	}
	return append(env, extra...)
}

var reservations struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreePort returns a loopback TCP port that stays ours while its server is down. It lies below the
// kernel's range for outgoing connections, and a UDP socket of that number warns off other harnesses.
func FreePort() (int, error) {
	reservations.Lock()
	defer reservations.Unlock()
	for range 200 {
		port := 20000 + rand.IntN(12000)
		marker, err := net.ListenPacket("udp", Loopback(port))
		if err != nil {
			continue
		}
		listener, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			marker.Close()
			continue
		}
		listener.Close()
		reservations.sockets = append(reservations.sockets, marker)
		return port, nil
	}
	return 0, errors.New("no free port on loopback")
}

// Loopback returns the address of a port on this machine.
func Loopback(port int) string {
	return fmt.Sprintf("127.0.0.1:%d", port)
}

type hopeless struct{ error }

// GiveUp marks an error that ends a Wait at once.
func GiveUp(err error) error { return hopeless{err} }

// Unless is for a Wait on a condition that has nothing more to say.
func Unless(holds bool) error {
	if holds {
		return nil
	}
	return errors.New("it is not so yet")
}

// Wait calls check until it returns nil. Past the time-out, it returns check's last complaint.
func Wait(timeout time.Duration, what string, check func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if errors.As(err, new(hopeless)) {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s for %s: %w", timeout, what, err)
		}
		time.Sleep(pause)
	}
}
