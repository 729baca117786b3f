// Package upgrade checks the binary under test against earlier releases, on real Apache Kafka.
//
// ICHIDO_BIN names it, and `releases` says which variables name the others and their guests.
// `cargo xtask upgrade` sets them all.
package upgrade

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const salt = "salt-7c41e09ab2"

// release is an earlier Ichido, with the guests that its SDK built.
type release struct {
	commit                         string
	binaryVariable, guestsVariable string
	// format is the newest of the catalog's that it writes.
	format int
}

var (
	// lastRelease is the only one whose hosts may run beside those under test.
	lastRelease = release{"4fadb34", "ICHIDO_RELEASED_BIN", "ICHIDO_RELEASED_GUESTS", 2}
	releases    = []release{{"9540110", "ICHIDO_FIRST_RELEASE_BIN", "ICHIDO_FIRST_RELEASE_GUESTS", 1}, lastRelease}
)

// lastSourceVariable names a folder with the files of lastRelease.
const lastSourceVariable = "ICHIDO_RELEASED_SOURCE"

var current, brokers string

func TestMain(m *testing.M) {
	if err := withBroker(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withBroker(m *testing.M) (err error) {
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
	// from is the release that it begins on, and released that one's binary.
	from     release
	released string
	// api is that of the host that was started last.
	api *harness.API
}

func newCluster(t *testing.T, from release) *cluster {
	c := emptyCluster(t)
	c.from, c.released = from, c.path(from.binaryVariable)
	return c
}

// emptyCluster is for a test that runs no release's host.
func emptyCluster(t *testing.T) *cluster {
	c := &cluster{T: t, name: "u" + strings.ToLower(rand.Text()[:10])}
	var err error
	c.kafka, err = harness.Connect(brokers)
	c.ok(err)
	t.Cleanup(c.kafka.Close)
	return c
}

func (c *cluster) path(variable string) string {
	c.Helper()
	if os.Getenv(variable) == "" {
		c.Fatalf("%s is not set: run `cargo xtask upgrade`", variable)
	}
	return os.Getenv(variable)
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

// startReleased adds a host that runs the release.
func (c *cluster) startReleased() *harness.Host {
	c.Helper()
	return c.startHost(c.released)
}

func (c *cluster) startHost(binary string) *harness.Host {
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
	c.start(host, binary)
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

// upgrade stops a host, and starts the binary under test in its place.
func (c *cluster) upgrade(host *harness.Host) {
	c.Helper()
	c.stop(host)
	c.start(host, current)
}

// guest returns a module as the release built it.
func (c *cluster) guest(name string) []byte {
	c.Helper()
	wasm, err := os.ReadFile(filepath.Join(c.path(c.from.guestsVariable), name+".wasm"))
	c.ok(err)
	return wasm
}

func (c *cluster) topic(name string, partitions int, settings ...string) string {
	c.Helper()
	c.ok(c.kafka.CreateTopic(c.name+"-"+name, partitions, settings...))
	return c.name + "-" + name
}

// stage uploads a module, and returns a spec with state. The host creates its output.
func (c *cluster) stage(name, module string, config map[string]string, inputs ...string) harness.Spec {
	c.Helper()
	c.done(c.api.Upload(module, c.guest(module)))
	return harness.Spec{
		Module: module, Inputs: inputs, Outputs: []string{c.name + "-" + name + "-out"}, CreateTopics: true, State: true, Config: config,
	}
}

// puppet returns the spec of a puppet with no state, and topics of its own.
func (c *cluster) puppet(name string, partitions int, config map[string]string) harness.Spec {
	c.Helper()
	spec := c.stage(name, "puppet", config, c.topic(name+"-in", partitions))
	spec.State, spec.DeadLetterTopic = false, c.name+"-"+name+"-letters"
	return spec
}

func (c *cluster) status(name string) harness.Status {
	c.Helper()
	transform, err := c.api.Transform(name)
	c.ok(err)
	return transform.Status
}

func (c *cluster) pause(name string) {
	c.Helper()
	c.done(c.api.Pause(name))
	c.done(c.api.WaitState(name, "paused"))
}

func (c *cluster) waitHalt(name, code string) (halt harness.Halt) {
	c.Helper()
	c.done(c.api.WaitFor(name, "to halt as "+code, func(t harness.Transform) bool {
		for _, p := range t.Status.Partitions {
			if p.Halt != nil && p.Halt.Code == code {
				halt = *p.Halt
				return true
			}
		}
		return false
	}))
	return halt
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

func (c *cluster) values(topic string) (values []string) {
	c.Helper()
	for _, record := range c.read(topic) {
		values = append(values, string(record.Value))
	}
	return values
}

// settle waits until a transform runs, and has neither input nor letters left to do.
func (c *cluster) settle(name string, spec harness.Spec) {
	c.Helper()
	ends, partitions := map[string]map[int32]int64{}, 0
	for _, input := range spec.Inputs {
		var err error
		ends[input], err = c.kafka.EndOffsets(input)
		c.ok(err)
		partitions += len(ends[input])
	}
	isBusy := func(p harness.Partition) bool {
		return p.Redriving || p.Offset == nil || *p.Offset < ends[p.Topic][p.Partition]
	}
	c.done(c.api.WaitFor(name, fmt.Sprint("to reach ", ends), func(t harness.Transform) bool {
		return t.Status.State == "running" && len(t.Status.Partitions) >= partitions && !slices.ContainsFunc(t.Status.Partitions, isBusy)
	}))
}

// wantOutputs waits for these outputs, and then passes a record through, so that no other can follow.
func (c *cluster) wantOutputs(name string, spec harness.Spec, want ...string) {
	c.Helper()
	c.until("the outputs of "+name, func() error { return harness.Unless(len(c.read(spec.Outputs[0])) >= len(want)) })
	c.send(spec, "!drop")
	c.settle(name, spec)
	c.same("the outputs of "+name, c.values(spec.Outputs[0]), want)
}
