package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/stock"
)

// Producer is a Client, which places keys as Java's client does, or a PythonProducer.
type Producer interface {
	Produce(records ...*kgo.Record) error
}

// PythonProducer is Confluent's Python client on its default settings. It places a key by its CRC-32,
// is not idempotent, and takes up to five minutes to see that a topic has grown.
type PythonProducer struct {
	mu       sync.Mutex
	run      *run
	requests *json.Encoder
	receipts *json.Decoder
	stderr   bytes.Buffer
}

// StartPythonProducer starts one for comma-separated brokers. The caller closes it.
func StartPythonProducer(brokers string) (*PythonProducer, error) {
	python, err := Python()
	if err != nil {
		return nil, err
	}
	p := &PythonProducer{}
	cmd := exec.Command(python, "-c", stock.Produce, brokers)
	cmd.Env, cmd.Stderr = childEnv(nil), &p.stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.requests, p.receipts = json.NewEncoder(stdin), json.NewDecoder(stdout)
	if p.run, err = startTied(cmd); err != nil {
		return nil, err
	}
	return p, nil
}

// Produce writes records, and fills in their partitions, offsets and timestamps. The client places
// those whose Partition is AnyPartition. After an error, the producer is closed.
func (p *PythonProducer) Produce(records ...*kgo.Record) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	request := make([]map[string]any, len(records))
	for i, r := range records {
		timestamp := int64(0) // The client's word for now.
		if !r.Timestamp.IsZero() {
			timestamp = r.Timestamp.UnixMilli()
		}
		request[i] = map[string]any{
			"topic": r.Topic, "partition": r.Partition, "timestamp": timestamp, "key": r.Key, "value": r.Value, "headers": r.Headers,
		}
	}
	var receipts []struct {
		Partition         int32
		Offset, Timestamp int64
	}
	err := p.requests.Encode(request)
	if err == nil {
		err = p.receipts.Decode(&receipts)
	}
	if err != nil {
		p.Close()
		return fmt.Errorf("the Python producer failed: %w\n%s", err, &p.stderr)
	}
	for i, receipt := range receipts {
		records[i].Partition, records[i].Offset, records[i].Timestamp = receipt.Partition, receipt.Offset, time.UnixMilli(receipt.Timestamp)
	}
	return nil
}

// Close ends the producer's process.
func (p *PythonProducer) Close() {
	_ = p.run.cmd.Process.Kill()
	<-p.run.done
}
