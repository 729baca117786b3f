// Package checker judges what read_committed readers saw of the chaos workload.
// It knows the workload's record formats, and nothing of Ichido or of any Kafka client.
package checker

import (
	"encoding/binary"
	"fmt"
)

// Stream is one topic of the workload:
//
//	Input ─ split ┬ Left ─ count ┬ Counts ─ join (with Input and a table) ─ Joined
//	              │              ├ Windows
//	              │              └ CountLetters
//	              ├ Right ─ total ─ Totals
//	              └ SplitLetters
type Stream int

const (
	Input Stream = iota
	Left
	Right
	Counts
	Windows
	SplitLetters
	CountLetters
	Totals
	Joined
	Streams // how many there are
)

func (s Stream) String() string {
	return [...]string{"input", "left", "right", "counts", "windows", "split-letters", "count-letters", "totals", "joined"}[s]
}

// Fate tells the guests how to treat a record.
type Fate byte

const (
	Plain Fate = iota
	// Flaky records fail in split on the toss of a coin, so a redrive may let them through late.
	// They are therefore left out of windows, and of the check on order.
	Flaky
	// Refused and Trapping records always fail in count, after it has changed its state.
	Refused
	Trapping
)

const (
	// WindowMillis is the width of count's and total's tumbling windows.
	WindowMillis = 2000
	// RecordsPerRow is how many sequence numbers share a row of the table.
	RecordsPerRow = 64
	joinedEvery   = 16
	// SeriesCount is how many numbered series the input has. One producer writes the first half, and another the rest.
	SeriesCount = 6
	// DisorderMillis is the default of `out_of_order_seconds`, by which event time stays behind the input.
	DisorderMillis = 5000

	inputSize  = 7               // series, sequence, fate, amount
	splitSize  = inputSize + 4   // and a random nonce
	countSize  = splitSize + 4   // and the key's running count
	joinedSize = inputSize + 1   // and what join saw
	windowSize = 1 + 8 + 4 + 8   // task, start, records, sum
	maxSeq     = uint32(1) << 26 // keeps a garbled record from exhausting memory
)

// ID names an input record, and determines all of its content.
// Sequence numbers count every record sent in a series, aborted or not.
type ID struct {
	Series uint8
	Seq    uint32
}

func (id ID) String() string { return fmt.Sprintf("%d/%d", id.Series, id.Seq) }

func (id ID) Fate() Fate {
	switch {
	case id.Seq%101 == 5:
		return Flaky
	case id.Seq%10007 == 9:
		return Trapping
	case id.Seq%499 == 7:
		return Refused
	}
	return Plain
}

func (id ID) scrambled() uint32 { return id.Seq * 2654435761 }
func (id ID) amount() byte      { return byte(id.scrambled() >> 16) }
func (id ID) keyByte() byte     { return byte(id.scrambled() >> 24) }

func (id ID) isJoined() bool { return id.Seq%joinedEvery == 0 && id.Fate() != Flaky }

// A key is shared by a series of each producer, and so lies in two partitions unless their hashes agree.
type key [2]byte

func (id ID) key() key { return key{id.Series % (SeriesCount / 2), id.keyByte()} }

func (id ID) Key() []byte {
	k := id.key()
	return k[:]
}

func (id ID) Value() []byte {
	value := binary.BigEndian.AppendUint32(append(make([]byte, 0, countSize), id.Series), id.Seq)
	return append(value, byte(id.Fate()), id.amount())
}

// Millis is the record's event time after the run's epoch. It is odd and window ends are even,
// so there is never a doubt whether a window is due.
func (id ID) Millis() int64 { return 2*int64(id.Seq) + 1 }

// ParseID reads the input record that a value starts with.
func ParseID(value []byte) (ID, bool) {
	if len(value) < inputSize {
		return ID{}, false
	}
	id := ID{value[0], binary.BigEndian.Uint32(value[1:])}
	return id, id.Series < SeriesCount && id.Seq < maxSeq && Fate(value[5]) == id.Fate() && value[6] == id.amount()
}
