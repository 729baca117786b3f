package checker

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
)

// Config describes a run.
type Config struct {
	// EpochMillis is what ID.Millis counts from: a multiple of WindowMillis.
	EpochMillis int64
	// SplitOnly is for a run with no transform but split.
	SplitOnly bool
}

// Record is one committed record. Those of a partition must be observed in offset order;
// partitions and streams may interleave in any way.
type Record struct {
	Stream    Stream
	Partition int32
	Offset    int64
	Value     []byte
	// Revision is the stamp of the revision that wrote it, or 0.
	Revision int
}

func (r Record) place() string { return fmt.Sprintf("%s[%d]@%d", r.Stream, r.Partition, r.Offset) }

// trace is all that is remembered of an input record: eight bytes.
type trace struct {
	nonce uint32
	seen  [Counts + 1]bool
}

type position struct {
	partition int32
	offset    int64
}

type letterKey struct {
	stream Stream
	id     ID
}

// lane is records of one series that must keep their order. Left has the input's partitions, so
// there it is those of a partition. After a re-key or routing, it is those of a key.
type lane struct {
	stream    Stream
	series    uint8
	partition int32
	key       key
}

// counter is a key's counts so far. They come through several partitions, and so in any order.
type counter struct {
	// Each count up to this one has been seen.
	whole uint32
	ahead map[uint32]bool
}

type laneHead struct {
	nextSeq  uint32
	revision int
	count    uint32
}

// Checker is safe for concurrent use.
type Checker struct {
	config Config

	mu        sync.Mutex
	traces    [SeriesCount][]trace // by sequence
	letters   map[letterKey][]position
	redriven  map[Stream][]int64
	lanes     map[lane]*laneHead
	counters  map[key]*counter
	windows   map[windowKey]windowTotal
	joined    map[ID]bool
	revisions map[Stream]map[int]bool
	observed  [Streams]int
	anomalies Anomalies
	// tasks has each key's partition in Right, which is its task in every stateful transform.
	tasks map[key]uint8
}

func New(config Config) *Checker {
	return &Checker{
		config:    config,
		letters:   map[letterKey][]position{},
		redriven:  map[Stream][]int64{},
		lanes:     map[lane]*laneHead{},
		counters:  map[key]*counter{},
		windows:   map[windowKey]windowTotal{},
		joined:    map[ID]bool{},
		revisions: map[Stream]map[int]bool{Left: {}, Right: {}, Counts: {}},
		tasks:     map[key]uint8{},
	}
}

// Redriven notes that each letter below these offsets, by partition, is owed one more attempt.
func (c *Checker) Redriven(letters Stream, ends []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redriven[letters] = slices.Clone(ends)
}

// Observed counts the records seen so far, by stream.
func (c *Checker) Observed() [Streams]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.observed
}

// Revisions counts the revisions of split and count whose output was seen.
func (c *Checker) Revisions() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.revisions[Left]) + len(c.revisions[Counts])
}

// SoFar gives the anomalies that no later record can explain.
func (c *Checker) SoFar() Anomalies {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.anomalies)
}

func (c *Checker) Observe(r Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.observed[r.Stream]++
	if r.Stream == Windows || r.Stream == Totals {
		c.observeWindow(r)
		return
	}
	size := [Streams]int{inputSize, splitSize, splitSize, countSize, 0, inputSize, splitSize, 0, joinedSize}[r.Stream]
	id, ok := ParseID(r.Value)
	if !ok || len(r.Value) != size {
		c.anomalies.Add(Corrupt, "%s holds %x", r.place(), r.Value)
		return
	}
	t := c.trace(id)
	if r.Stream == SplitLetters || r.Stream == CountLetters {
		key := letterKey{r.Stream, id}
		c.letters[key] = append(c.letters[key], position{r.Partition, r.Offset})
		return
	}
	switch r.Stream {
	case Joined:
		c.observeJoined(r, id)
		return
	case Right:
		c.tasks[id.key()] = uint8(r.Partition)
	case Counts:
		c.checkCount(r, id)
	}
	if t.seen[r.Stream] {
		c.anomalies.Add(Duplicate, "record %s is there again at %s", id, r.place())
		return
	}
	if r.Stream != Input {
		c.checkNonce(r, id, t)
		c.checkLane(r, id)
	}
	t.seen[r.Stream] = true
}

func (c *Checker) trace(id ID) *trace {
	traces := &c.traces[id.Series]
	if missing := int(id.Seq) + 1 - len(*traces); missing > 0 {
		*traces = append(*traces, make([]trace, missing)...)
	}
	return &(*traces)[id.Seq]
}

// Each attempt at a record draws a new nonce, so all that descends from it must carry the same one.
func (c *Checker) checkNonce(r Record, id ID, t *trace) {
	nonce := binary.BigEndian.Uint32(r.Value[inputSize:])
	if !t.seen[Left] && !t.seen[Right] && !t.seen[Counts] {
		t.nonce = nonce
	} else if nonce != t.nonce {
		c.anomalies.Add(MixedAttempts, "record %s has nonce %08x at %s, and %08x elsewhere", id, nonce, r.place(), t.nonce)
	}
}

func (c *Checker) laneHead(r Record, id ID) *laneHead {
	in := lane{stream: r.Stream, series: id.Series, partition: r.Partition}
	if r.Stream != Left {
		in.key = id.key()
	}
	if c.lanes[in] == nil {
		c.lanes[in] = &laneHead{}
	}
	return c.lanes[in]
}

func (c *Checker) checkLane(r Record, id ID) {
	head := c.laneHead(r, id)
	if id.Fate() != Flaky {
		if id.Seq < head.nextSeq {
			c.anomalies.Add(Reordered, "record %s at %s follows sequence %d", id, r.place(), head.nextSeq-1)
		}
		head.nextSeq = id.Seq + 1
	}
	switch {
	case r.Revision == 0:
		c.anomalies.Add(Corrupt, "%s has no revision stamp", r.place())
		return
	case r.Revision < head.revision:
		c.anomalies.Add(RevisionWentBack, "revision %d follows %d at %s", r.Revision, head.revision, r.place())
	case r.Revision > head.revision:
		c.revisions[r.Stream][r.Revision] = true
	}
	head.revision = r.Revision
}

func (c *Checker) checkCount(r Record, id ID) {
	count := binary.BigEndian.Uint32(r.Value[splitSize:])
	if c.counters[id.key()] == nil {
		c.counters[id.key()] = &counter{ahead: map[uint32]bool{}}
	}
	seen, head := c.counters[id.key()], c.laneHead(r, id)
	switch {
	case count <= seen.whole || seen.ahead[count]:
		c.anomalies.Add(WrongCount, "key %x counts %d again at %s (record %s)", id.Key(), count, r.place(), id)
		return
	case count < head.count:
		c.anomalies.Add(WrongCount, "key %x counts %d after %d at %s (record %s)", id.Key(), count, head.count, r.place(), id)
	}
	head.count, seen.ahead[count] = count, true
	for seen.ahead[seen.whole+1] {
		seen.whole++
		delete(seen.ahead, seen.whole)
	}
}
