package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaOptions describes a Kafka cluster. Only Dir is required.
type KafkaOptions struct {
	Dir      string            // holds each node's data and log
	Nodes    int               // 1 if zero; three or more replicate three times, with two in sync
	Version  string            // by default ICHIDO_TEST_KAFKA_VERSION, or else that of `ichido kafka`
	Heap     string            // 512m if empty
	Settings map[string]string // broker properties, on top of those of `ichido kafka`
	// FullSpeed keeps the JVM's optimising compiler, which costs a short-lived broker more than it saves.
	FullSpeed bool
	// PerNode adds properties that depend on the node, such as its listeners.
	PerNode func(*Broker) map[string]string
}

// Broker is one Apache Kafka node, both broker and controller.
type Broker struct {
	*Process
	ID             int // from 1
	Port           int
	ControllerPort int
	Addr           string
	DataDir        string
}

// Kafka is a cluster of brokers on loopback.
type Kafka struct {
	Brokers []*Broker
}

// StartKafka starts a cluster and waits until it is ready.
func StartKafka(options KafkaOptions) (*Kafka, error) {
	kafka, err := NewKafka(options)
	if err != nil {
		return nil, err
	}
	if err = kafka.Start(); err == nil {
		err = kafka.WaitReady()
	}
	if err != nil {
		kafka.Kill()
		return nil, err
	}
	return kafka, nil
}

// SharedBrokers returns ICHIDO_TEST_BROKERS, or else starts a broker that lasts until stop is called.
func SharedBrokers() (brokers string, stop func(), err error) {
	stop = func() {}
	if brokers = os.Getenv("ICHIDO_TEST_BROKERS"); brokers != "" {
		return brokers, stop, nil
	}
	dir, err := os.MkdirTemp("", "ichido-tests-")
	if err != nil {
		return "", stop, err
	}
	kafka, err := StartKafka(KafkaOptions{Dir: dir, Heap: "1g"})
	if err != nil {
		return "", stop, fmt.Errorf("%w\nthe broker's log is in %s", err, dir)
	}
	return kafka.Bootstrap(), func() {
		kafka.Kill()
		os.RemoveAll(dir)
	}, nil
}

// NewKafka chooses a cluster's ports and settings, but does not start it.
func NewKafka(options KafkaOptions) (*Kafka, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	kafka := &Kafka{}
	var voters []string
	for id := 1; id <= max(1, options.Nodes); id++ {
		b := &Broker{ID: id, DataDir: filepath.Join(options.Dir, fmt.Sprintf("kafka-%d", id))}
		if b.Port, err = FreePort(); err != nil {
			return nil, err
		}
		if b.ControllerPort, err = FreePort(); err != nil {
			return nil, err
		}
		b.Addr = Loopback(b.Port)
		voters = append(voters, fmt.Sprintf("%d@%s", id, Loopback(b.ControllerPort)))
		kafka.Brokers = append(kafka.Brokers, b)
	}
	for _, b := range kafka.Brokers {
		b.Process = &Process{Path: binary, Args: b.arguments(options, voters), LogPath: b.DataDir + ".log"}
		if !options.FullSpeed {
			b.Env = []string{"JAVA_TOOL_OPTIONS=" + os.Getenv("JAVA_TOOL_OPTIONS") + " -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms256m"}
		}
	}
	return kafka, nil
}

func (b *Broker) arguments(options KafkaOptions, voters []string) []string {
	if options.Heap == "" {
		options.Heap = "512m"
	}
	args := []string{
		"kafka", "--data-dir", b.DataDir, "--heap", options.Heap, "--node-id", strconv.Itoa(b.ID),
		"--port", strconv.Itoa(b.Port), "--controller-port", strconv.Itoa(b.ControllerPort),
		"--voters", strings.Join(voters, ","),
	}
	if version := cmp.Or(options.Version, os.Getenv("ICHIDO_TEST_KAFKA_VERSION")); version != "" {
		args = append(args, "--kafka-version", version)
	}
	settings := map[string]string{}
	if options.Nodes >= 3 {
		settings = map[string]string{
			"default.replication.factor":               "3",
			"min.insync.replicas":                      "2",
			"offsets.topic.replication.factor":         "3",
			"transaction.state.log.replication.factor": "3",
			"transaction.state.log.min.isr":            "2",
		}
	}
	maps.Copy(settings, options.Settings)
	if options.PerNode != nil {
		maps.Copy(settings, options.PerNode(b))
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "--set", name+"="+settings[name])
	}
	return args
}

// Bootstrap is the value for --brokers.
func (k *Kafka) Bootstrap() string {
	var addrs []string
	for _, b := range k.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return strings.Join(addrs, ",")
}

// Start starts every broker that is not running.
func (k *Kafka) Start() error {
	for _, b := range k.Brokers {
		if !b.Running() {
			if err := b.Start(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Kill is kill -9 for every broker. Their data stays.
func (k *Kafka) Kill() {
	for _, b := range k.Brokers {
		b.Kill()
	}
}

// WaitReady waits until a transaction can be initialised through each broker.
// The options are for listeners that need TLS or SASL.
func (k *Kafka) WaitReady(options ...kgo.Opt) error {
	for _, b := range k.Brokers {
		if err := b.WaitReady(options...); err != nil {
			return err
		}
	}
	return nil
}

// WaitReady waits until a transaction can be initialised through this broker.
func (b *Broker) WaitReady(options ...kgo.Opt) error {
	return b.waitAlive(fmt.Sprintf("broker %d", b.ID), func() error {
		base := []kgo.Opt{kgo.SeedBrokers(b.Addr), kgo.TransactionalID("harness-ready")}
		client, err := kgo.NewClient(append(base, options...)...)
		if err != nil {
			return GiveUp(err)
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _, err = client.ProducerID(ctx)
		return err
	})
}
