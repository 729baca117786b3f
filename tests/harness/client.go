package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// AnyPartition, as a record's Partition, has it placed as Java's client would.
// Any other number, zero included, is obeyed.
const AnyPartition = -1

// Client is a stock Kafka client: what a user's own programs would see and do.
type Client struct {
	Admin *kadm.Client
	Raw   *kgo.Client

	options []kgo.Opt
}

// Connect makes a client for comma-separated brokers.
func Connect(brokers string, options ...kgo.Opt) (*Client, error) {
	c := &Client{options: append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(brokers, ",")...),
		kgo.RecordPartitioner(namedOrJava{}),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.FetchMaxWait(200 * time.Millisecond),
		kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
	}, options...)}
	var err error
	if c.Raw, err = c.New(); err != nil {
		return nil, err
	}
	c.Admin = kadm.NewClient(c.Raw)
	return c, nil
}

// New makes another franz-go client with this one's settings and more. The caller closes it.
func (c *Client) New(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.options, options)...)
}

// Close closes the client's connections.
func (c *Client) Close() { c.Raw.Close() }

func patient() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), Patience)
}

// CreateTopic creates a topic with the broker's default replication and settings given as
// name=value, and waits until it can be used.
func (c *Client) CreateTopic(topic string, partitions int, settings ...string) error {
	ctx, cancel := patient()
	defer cancel()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	if _, err := c.Admin.CreateTopic(ctx, int32(partitions), -1, configs, topic); err != nil {
		return fmt.Errorf("creating %s: %w", topic, err)
	}
	return c.WaitForTopic(topic, partitions)
}

// GrowTopic raises a topic's partition count.
func (c *Client) GrowTopic(topic string, partitions int) error {
	ctx, cancel := patient()
	defer cancel()
	responses, err := c.Admin.UpdatePartitions(ctx, partitions, topic)
	if err = errors.Join(err, responses.Error()); err != nil {
		return fmt.Errorf("growing %s: %w", topic, err)
	}
	c.Raw.PurgeTopicsFromClient(topic)
	return c.WaitForTopic(topic, partitions)
}

// WaitForTopic waits until every partition has a leader, and every broker knows of them all. Brokers
// learn of a topic one by one, and a host may ask any of them.
func (c *Client) WaitForTopic(topic string, partitions int) error {
	ctx, cancel := patient()
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	return Wait(Patience, "the leaders of "+topic, func() error {
		if ends, err := c.EndOffsets(topic); err != nil || len(ends) != partitions {
			return errors.Join(err, fmt.Errorf("%d partitions have one", len(ends)))
		}
		for _, broker := range c.Raw.DiscoveredBrokers() {
			known, err := request.RequestWith(ctx, broker)
			if err != nil {
				return err
			}
			if count := len(known.Topics[0].Partitions); count != partitions {
				return fmt.Errorf("a broker knows of %d partitions", count)
			}
		}
		return nil
	})
}

// DeleteTopic deletes a topic and waits until it is no longer listed.
func (c *Client) DeleteTopic(topic string) error {
	ctx, cancel := patient()
	defer cancel()
	if _, err := c.Admin.DeleteTopic(ctx, topic); err != nil {
		return fmt.Errorf("deleting %s: %w", topic, err)
	}
	c.Raw.PurgeTopicsFromClient(topic)
	return Wait(Patience, topic+" to go", func() error {
		topics, err := c.Topics(topic)
		if slices.Contains(topics, topic) {
			return errors.New("it is still listed")
		}
		return err
	})
}

// Topics lists the topics whose names start with prefix.
func (c *Client) Topics(prefix string) ([]string, error) {
	ctx, cancel := patient()
	defer cancel()
	details, err := c.Admin.ListTopics(ctx)
	return slices.DeleteFunc(details.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

// SetTopicConfig changes one setting of a topic, and waits until the broker reports it.
func (c *Client) SetTopicConfig(topic, name, value string) error {
	ctx, cancel := patient()
	defer cancel()
	responses, err := c.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	for _, response := range responses {
		err = errors.Join(err, response.Err)
	}
	if err != nil {
		return fmt.Errorf("setting %s of %s: %w", name, topic, err)
	}
	return Wait(Patience, name+" of "+topic, func() error {
		settings, err := c.TopicConfig(topic)
		if err == nil && settings[name] != value {
			err = fmt.Errorf("it is %q", settings[name])
		}
		return err
	})
}

// TopicConfig returns all of a topic's settings, defaults included.
func (c *Client) TopicConfig(topic string) (map[string]string, error) {
	ctx, cancel := patient()
	defer cancel()
	resources, err := c.Admin.DescribeTopicConfigs(ctx, topic)
	settings := map[string]string{}
	for _, resource := range resources {
		err = errors.Join(err, resource.Err)
		for _, config := range resource.Configs {
			settings[config.Key] = config.MaybeValue()
		}
	}
	return settings, err
}

// EndOffsets returns each partition's true end, open transactions included.
func (c *Client) EndOffsets(topic string) (map[int32]int64, error) {
	return listOffsets(c.Admin.ListEndOffsets, topic)
}

// listOffsets waits out a change of leader: a new one refuses until its followers have caught up.
func listOffsets(list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) (map[int32]int64, error) {
	ctx, cancel := patient()
	defer cancel()
	var listed kadm.ListedOffsets
	var missing error
	err := Wait(Patience, "the offsets of "+topic, func() (err error) {
		listed, err = list(ctx, topic)
		err = errors.Join(err, listed.Error())
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			// Not GiveUp, which would also end a caller's wait for the topic.
			missing = fmt.Errorf("listing the offsets of %s: %w", topic, err)
			return nil
		}
		return err
	})
	if err = errors.Join(err, missing); err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	return offsets, nil
}

// Produce writes records outside any transaction, and fills in their partitions and offsets.
func (c *Client) Produce(records ...*kgo.Record) error {
	ctx, cancel := patient()
	defer cancel()
	return c.Raw.ProduceSync(ctx, records...).FirstErr()
}

// Transaction is an open transaction whose records are already in the log.
type Transaction struct{ client *kgo.Client }

// Begin writes records in a transaction, and leaves it open.
func (c *Client) Begin(id string, records ...*kgo.Record) (*Transaction, error) {
	ctx, cancel := patient()
	defer cancel()
	client, err := c.New(kgo.TransactionalID(id), kgo.TransactionTimeout(2*Patience))
	if err != nil {
		return nil, err
	}
	if err = client.BeginTransaction(); err == nil {
		err = client.ProduceSync(ctx, records...).FirstErr()
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return &Transaction{client}, nil
}

// Commit ends the transaction, making its records visible.
func (t *Transaction) Commit() error { return t.end(kgo.TryCommit) }

// Abort ends the transaction, hiding its records for ever.
func (t *Transaction) Abort() error { return t.end(kgo.TryAbort) }

func (t *Transaction) end(how kgo.TransactionEndTry) error {
	ctx, cancel := patient()
	defer cancel()
	defer t.client.Close()
	return t.client.EndTransaction(ctx, how)
}

// ReadCommitted returns a topic's committed records, ordered by partition and offset. It reads to
// the true end as of the call, so it waits for transactions that are open, or still writing markers.
func (c *Client) ReadCommitted(topic string) ([]*kgo.Record, error) {
	var records []*kgo.Record
	err := c.EachCommitted(topic, func(r *kgo.Record) { records = append(records, r) })
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records, err
}

// EachCommitted is ReadCommitted for topics too large to hold. Partitions interleave.
func (c *Client) EachCommitted(topic string, visit func(*kgo.Record)) error {
	starts, err := listOffsets(c.Admin.ListStartOffsets, topic)
	if err != nil {
		return err
	}
	ends, err := c.EndOffsets(topic)
	if err != nil {
		return err
	}
	from := map[int32]kgo.Offset{}
	for partition, end := range ends {
		if starts[partition] < end {
			from[partition] = kgo.NewOffset().At(starts[partition])
		} else {
			delete(ends, partition)
		}
	}
	if len(ends) == 0 {
		return nil
	}
	// Markers are kept because a partition's last offset is often one.
	reader, err := c.New(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}))
	if err != nil {
		return err
	}
	defer reader.Close()
	for len(ends) > 0 {
		ctx, cancel := patient()
		fetches := reader.PollFetches(ctx)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s up to %v: %w", topic, ends, err)
		}
		for r := range fetches.RecordsAll() {
			end, reading := ends[r.Partition]
			if reading && r.Offset < end && !r.Attrs.IsControl() {
				visit(r)
			}
			if r.Offset+1 >= end {
				delete(ends, r.Partition)
			}
		}
	}
	return nil
}

// namedOrJava obeys a record's Partition, unless that is AnyPartition.
type namedOrJava struct{ java kgo.TopicPartitioner }

func (namedOrJava) ForTopic(topic string) kgo.TopicPartitioner {
	return namedOrJava{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

func (namedOrJava) RequiresConsistency(*kgo.Record) bool { return true }

func (p namedOrJava) Partition(r *kgo.Record, count int) int {
	if r.Partition == AnyPartition {
		return p.java.Partition(r, count)
	}
	return int(r.Partition)
}
