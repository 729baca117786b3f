// Package upgrade checks the binary under test against the last release, on real Apache Kafka.
//
// ICHIDO_BIN and ICHIDO_RELEASED_BIN name the two, and ICHIDO_GUESTS a folder with the release's
// own puppet. `cargo xtask upgrade` sets them.
package upgrade

import (
	"crypto/rand"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const salt = "salt-7c41e09ab2"

var released, current, brokers string

func TestMain(m *testing.M) {
	if err := withBroker(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withBroker(m *testing.M) (err error) {
	if released, err = harness.ReleasedBinary(); err != nil {
		return err
	}
	if current, err = harness.Binary(); err != nil {
		return err
	}
	var stop func()
	if brokers, stop, err = harness.SharedBrokers(); err != nil {
		return err
	}
	defer stop()
	m.Run()
	return nil
}

// cluster is one test's hosts and topics. Its helpers end the test when they fail.
type cluster struct {
	*testing.T
	name  string
	kafka *harness.Client
	// api is that of the host that was started last.
	api *harness.API
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, name: "u" + strings.ToLower(rand.Text()[:10])}
	var err error
	c.kafka, err = harness.Connect(brokers)
	c.ok(err)
	t.Cleanup(c.kafka.Close)
	return c
}

func (c *cluster) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// done is ok for a call whose result is not needed.
func (c *cluster) done(_ any, err error) {
	c.Helper()
	c.ok(err)
}

func (c *cluster) same(what string, got, want any) {
	c.Helper()
	if !reflect.DeepEqual(got, want) {
		c.Fatalf("%s:\n got %.3000s\nwant %.3000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func (c *cluster) until(what string, check func() error) {
	c.Helper()
	c.ok(harness.Wait(harness.Patience, what, check))
}

// startReleased adds a host that runs the last release.
func (c *cluster) startReleased() *harness.Host {
	c.Helper()
	host, err := harness.NewHost(harness.HostOptions{
		Dir: c.TempDir(), Brokers: brokers, Cluster: c.name, Env: []string{"ICHIDO_SECRET_SALT=" + salt},
	})
	c.ok(err)
	c.Cleanup(func() {
		if host.Kill(); c.Failed() {
			c.Logf("the log of %s ends:\n%s", host.Addr, host.LogTail(40))
		}
	})
	c.start(host, released)
	return host
}

func (c *cluster) start(host *harness.Host, binary string) {
	c.Helper()
	host.Path, c.api = binary, host.API
	c.ok(host.Restart())
}

func (c *cluster) stop(host *harness.Host) {
	c.Helper()
	status, err := host.Terminate(harness.Patience)
	c.ok(err)
	c.same("the exit status", status, 0)
}

// puppet returns the spec of a puppet with topics of its own. The host creates all but the input.
func (c *cluster) puppet(name string, partitions int, config map[string]string) harness.Spec {
	c.Helper()
	wasm, err := harness.Guest("puppet")
	c.ok(err)
	c.done(c.api.Upload("puppet", wasm))
	prefix := c.name + "-" + name
	c.ok(c.kafka.CreateTopic(prefix+"-in", partitions))
	return harness.Spec{
		Module: "puppet", Inputs: []string{prefix + "-in"}, Outputs: []string{prefix + "-out"},
		DeadLetterTopic: prefix + "-letters", CreateTopics: true, Config: config,
	}
}

func (c *cluster) send(spec harness.Spec, values ...string) {
	c.Helper()
	for _, value := range values {
		c.ok(c.kafka.Produce(&kgo.Record{Topic: spec.Inputs[0], Value: []byte(value)}))
	}
}

func (c *cluster) read(topic string) []*kgo.Record {
	c.Helper()
	records, err := c.kafka.ReadCommitted(topic)
	c.ok(err)
	return records
}

// settle waits until a transform runs, and has neither input nor letters left to do.
func (c *cluster) settle(name string, spec harness.Spec) {
	c.Helper()
	ends, err := c.kafka.EndOffsets(spec.Inputs[0])
	c.ok(err)
	c.done(c.api.WaitFor(name, fmt.Sprint("to reach ", ends), func(t harness.Transform) bool {
		return t.Status.State == "running" && !slices.ContainsFunc(t.Status.Partitions, func(p harness.Partition) bool {
			return p.Redriving || p.Offset == nil || *p.Offset < ends[p.Partition]
		})
	}))
}

// wantOutputs waits for these outputs, and then passes a record through, so that no other can follow.
func (c *cluster) wantOutputs(name string, spec harness.Spec, want ...string) {
	c.Helper()
	c.until("the outputs of "+name, func() error { return harness.Unless(len(c.read(spec.Outputs[0])) >= len(want)) })
	c.send(spec, "!drop")
	c.settle(name, spec)
	var got []string
	for _, record := range c.read(spec.Outputs[0]) {
		got = append(got, string(record.Value))
	}
	c.same("the outputs of "+name, got, want)
}
