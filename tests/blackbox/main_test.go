// Package blackbox tests the ichido binary from outside, against real Apache Kafka.
//
// ICHIDO_BIN and ICHIDO_GUESTS name the binary and the built guests; `cargo xtask test` sets them.
// The tests share one broker. ICHIDO_TEST_BROKERS names a running one to use instead, and
// ICHIDO_TEST_KAFKA_VERSION chooses the version of those that the tests start.
package blackbox

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"ichido/tests/harness"
)

var stopSharedBroker = func() {}

// sharedBrokers starts the shared broker when a test first needs it.
var sharedBrokers = sync.OnceValues(func() (brokers string, err error) {
	brokers, stopSharedBroker, err = harness.SharedBrokers()
	return brokers, err
})

func TestMain(m *testing.M) {
	if _, err := harness.Binary(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { stopSharedBroker() }()
	m.Run()
}
