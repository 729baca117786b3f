package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"ichido/tests/harness"
)

// flow is every process of the sample, in one scratch folder.
type flow struct {
	dir, sample, databaseURL string
	kafka                    *harness.Kafka
	registry                 *harness.Registry
	host                     *harness.Host
	postgres, connect, sink  *harness.Process
	random                   *rand.Rand
}

func newFlow() (*flow, error) {
	dir, err := os.MkdirTemp("", "ichido-postgres-")
	if err != nil {
		return nil, err
	}
	f := &flow{dir: dir, sample: filepath.Join(dir, "sample"), random: rand.New(rand.NewPCG(1, 2))}
	return f, harness.CopySample("../samples/postgres", f.sample, "unwrap", "mask", "table-join", "deltas", "running-totals")
}

func succeed(path string, args ...string) (string, error) {
	result, err := harness.Command{Path: path, Args: args, Timeout: 15 * time.Minute}.Run()
	if err == nil && result.Exit != 0 {
		err = fmt.Errorf("%s %q: %s", path, args, result)
	}
	return result.Stdout, err
}

func (f *flow) sql(script string) (string, error) {
	return succeed("psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", "--command", script, f.databaseURL)
}

func (f *flow) process(name, path string, args ...string) *harness.Process {
	return &harness.Process{Path: path, Args: args, LogPath: filepath.Join(f.dir, name+".log")}
}

func (f *flow) start() error {
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{"PostgreSQL", f.startPostgres},
		{"Kafka, a schema registry and Ichido", f.startIchido},
		{"Debezium, on Kafka Connect", f.startConnect},
		{"the sink", f.startSink},
	} {
		fmt.Println("Starting", step.what)
		if err := step.do(); err != nil {
			return err
		}
	}
	return f.waitUntilEqual()
}

func (f *flow) startPostgres() error {
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	port, err := harness.FreePort()
	if err != nil {
		return err
	}
	data := filepath.Join(f.dir, "postgres")
	command := func(name string, args ...string) (string, []string) {
		if len(programs) > 0 {
			name = filepath.Join(programs[len(programs)-1], name)
		}
		if os.Getuid() != 0 {
			return name, args
		}
		// PostgreSQL refuses to run as root.
		return "setpriv", append([]string{"--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep", name}, args...)
	}
	if err = os.Mkdir(data, 0o700); err == nil && os.Getuid() == 0 {
		err = errors.Join(os.Chmod(f.dir, 0o711), os.Chown(data, 65534, 65534))
	}
	if err != nil {
		return err
	}
	path, args := command("initdb", "--no-sync", "--auth=trust", "--username=postgres", data)
	if _, err := succeed(path, args...); err != nil {
		return err
	}
	path, args = command("postgres", "-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", data, "-c", "wal_level=logical")
	f.postgres, f.databaseURL = f.process("postgres", path, args...), fmt.Sprintf("postgresql://postgres@127.0.0.1:%d/postgres", port)
	tables, err := os.ReadFile(filepath.Join(f.sample, "tables.sql"))
	if err = errors.Join(err, f.postgres.Start(), f.setConnectorPort(port)); err != nil {
		return err
	}
	return harness.Wait(harness.Patience, "PostgreSQL", func() error {
		_, err := f.sql(string(tables) + firstRows)
		return err
	})
}

func (f *flow) setConnectorPort(port int) error {
	path := filepath.Join(f.sample, "debezium.properties")
	settings, err := os.ReadFile(path)
	return errors.Join(err, os.WriteFile(path, []byte(strings.Replace(string(settings), "5432", strconv.Itoa(port), 1)), 0o600))
}

func (f *flow) startIchido() (err error) {
	if f.kafka, err = harness.StartKafka(harness.KafkaOptions{Dir: f.dir}); err != nil {
		return err
	}
	if f.registry, err = harness.StartRegistry(filepath.Join(f.dir, "registry")); err != nil {
		return err
	}
	options := harness.HostOptions{Dir: f.dir, Brokers: f.kafka.Bootstrap(), Cluster: "demo", Flags: []string{"--schema-registry", f.registry.URL}}
	if f.host, err = harness.StartHost(options); err != nil {
		return err
	}
	for _, command := range [][]string{
		{"topic", "create", "shop.public.customers", "--partitions", "3"},
		{"topic", "create", "shop.public.orders", "--partitions", "3"},
		{"topic", "create", "shop.public.notes", "--partitions", "3"},
		{"apply", f.sample},
	} {
		if _, err := succeed("", append(command, "--url", f.host.URL)...); err != nil {
			return err
		}
	}
	return nil
}

func (f *flow) startConnect() error {
	jars, worker := filepath.Join(f.dir, "connect-jars"), filepath.Join(f.dir, "connect.properties")
	_, err := succeed("mvn", "--batch-mode", "--quiet", "--file", filepath.Join(f.sample, "pom.xml"),
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+jars)
	port, portErr := harness.FreePort()
	settings := fmt.Sprintf(`bootstrap.servers=%s
listeners=http://%s
offset.storage.file.filename=%s
offset.flush.interval.ms=10000
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
`, f.kafka.Bootstrap(), harness.Loopback(port), filepath.Join(f.dir, "connect.offsets"))
	if err = errors.Join(err, portErr, os.WriteFile(worker, []byte(settings), 0o600)); err != nil {
		return err
	}
	f.connect = f.process("connect", "java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", filepath.Join(jars, "*"),
		"org.apache.kafka.connect.cli.ConnectStandalone", worker, filepath.Join(f.sample, "debezium.properties"))
	return f.connect.Start()
}

func (f *flow) startSink() error {
	python, err := harness.Python()
	if err != nil {
		return err
	}
	f.sink = f.process("sink", python, filepath.Join(f.sample, "sink.py"), f.kafka.Bootstrap(), f.registry.URL, f.databaseURL, "customers", "orders", "totals", "notes")
	return f.sink.Start()
}

func (f *flow) stop() {
	for _, process := range []*harness.Process{f.sink, f.connect} {
		if process != nil {
			process.Kill()
		}
	}
	if f.host != nil {
		f.host.Kill()
	}
	if f.registry != nil {
		f.registry.Kill()
	}
	if f.kafka != nil {
		f.kafka.Kill()
	}
	if f.postgres != nil {
		_, _ = f.postgres.Terminate(10 * time.Second)
		f.postgres.Kill()
	}
}
