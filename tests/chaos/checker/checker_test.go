package checker

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

const testEpoch = 1_000 * WindowMillis

// Records of series 0 in the history that faultless builds.
var (
	plain    = ID{0, 20}
	flaky    = ID{0, 5} // dead-lettered by split
	refused  = ID{0, 7}
	joined   = ID{0, 32}
	aborted  = ID{0, 55}
	lastSent = ID{0, 5999}
	// With lastSent, event time has passed three windows, and the records up to this one.
	lastDue = ID{0, 3498}
)

// history has each stream in offset order.
type history struct {
	streams  [Streams][]Record
	redriven []int64
}

func (h *history) add(stream Stream, value []byte, revision int) {
	h.streams[stream] = append(h.streams[stream], Record{Stream: stream, Value: value, Revision: revision})
}

func (h *history) index(stream Stream, id ID) int {
	return slices.IndexFunc(h.streams[stream], func(r Record) bool {
		got, _ := ParseID(r.Value)
		return got == id
	})
}

func (h *history) find(stream Stream, id ID) *Record { return &h.streams[stream][h.index(stream, id)] }

func (h *history) remove(id ID, streams ...Stream) {
	for _, stream := range streams {
		h.removeAt(stream, h.index(stream, id))
	}
}

func (h *history) removeAt(stream Stream, at int) {
	h.streams[stream] = slices.Delete(h.streams[stream], at, at+1)
}

func (h *history) repeat(stream Stream, at int) {
	h.streams[stream] = append(h.streams[stream], h.streams[stream][at])
}

// addTwin has the other producer write a record with the same key and time, in another partition.
func (h *history) addTwin(of ID, count uint32) {
	id := ID{of.Series + SeriesCount/2, of.Seq}
	for stream, value := range map[Stream][]byte{
		Input: id.Value(), Left: withNonce(id), Counts: binary.BigEndian.AppendUint32(withNonce(id), count),
	} {
		h.streams[stream] = append(h.streams[stream], Record{Stream: stream, Partition: 1, Value: value, Revision: 1})
	}
	h.add(Right, withNonce(id), 1)
}

func (h *history) countOf(id ID) uint32 {
	return binary.BigEndian.Uint32(h.find(Counts, id).Value[splitSize:])
}

func nextOfKey(id ID) ID {
	next := ID{id.Series, id.Seq + 1}
	for next.key() != id.key() {
		next.Seq++
	}
	return next
}

func withNonce(id ID) []byte { return binary.BigEndian.AppendUint32(id.Value(), id.Seq^0xabcdef) }

func faultless() *history {
	h := &history{}
	counters := map[string]uint32{}
	var totals [Streams]windowTotal
	for seq := range lastSent.Seq + 1 {
		id, revision := ID{0, seq}, 1+int(seq/1500)
		for _, stream := range []Stream{Windows, Totals} {
			if seq > 0 && seq%1000 == 0 && seq <= lastDue.Seq {
				window := binary.BigEndian.AppendUint64([]byte{0}, uint64(testEpoch+2*(seq-1000)))
				h.add(stream, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(window, totals[stream].records), totals[stream].sum), 0)
				totals[stream] = windowTotal{}
			}
		}
		addTo := func(stream Stream) {
			if id.Fate() != Flaky {
				totals[stream].records++
				totals[stream].sum += uint64(id.Value()[6])
			}
		}
		if seq >= 50 && seq < 60 {
			continue // aborted upstream
		}
		h.add(Input, id.Value(), 0)
		if id == flaky {
			h.add(SplitLetters, id.Value(), 0)
			continue
		}
		h.add(Left, withNonce(id), revision)
		h.add(Right, withNonce(id), revision)
		addTo(Totals)
		isJoined := seq%16 == 0 && seq <= lastDue.Seq
		if isJoined && id.Fate() == Plain {
			h.add(Joined, append(id.Value(), sawInput|sawCount|sawRow), 0)
		} else if isJoined && id.Fate() != Flaky {
			h.add(Joined, append(id.Value(), sawInput|sawRow), 0)
		}
		if alwaysFails(id.Fate()) {
			h.add(CountLetters, withNonce(id), 0)
			continue
		}
		counters[string(id.Key())]++
		h.add(Counts, binary.BigEndian.AppendUint32(withNonce(id), counters[string(id.Key())]), revision)
		addTo(Windows)
	}
	return h
}

// judge feeds the streams in a seeded interleaving, which must make no difference.
func (h *history) judge(seed uint64) Anomalies {
	c := New(Config{EpochMillis: testEpoch})
	c.Redriven(SplitLetters, h.redriven)
	var turns []Stream
	for stream, records := range h.streams {
		turns = append(turns, slices.Repeat([]Stream{Stream(stream)}, len(records))...)
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
	var next [Streams]int64
	for _, stream := range turns {
		r := h.streams[stream][next[stream]]
		r.Offset = next[stream]
		next[stream]++
		c.Observe(r)
		if next[stream] == 1000 {
			c.Verdict() // an early verdict must leave no mark
		}
	}
	return c.Verdict()
}

func TestDoctoredHistories(t *testing.T) {
	redrive := func(h *history) { h.redriven = []int64{1} }
	cases := []struct {
		name   string
		doctor func(*history)
		want   []Kind
	}{
		{"untouched", func(*history) {}, nil},
		{"split loses a record", func(h *history) { h.remove(refused, Left, Right, CountLetters) }, []Kind{Lost}},
		{"split loses a letter", func(h *history) { h.remove(flaky, SplitLetters) }, []Kind{Lost}},
		{"count loses a letter", func(h *history) { h.remove(refused, CountLetters) }, []Kind{Lost}},
		{"count loses an output", func(h *history) { h.remove(plain, Counts) }, []Kind{Lost, WrongCount}},
		{"output twice", func(h *history) { h.repeat(Right, 3) }, []Kind{Duplicate}},
		{"letter twice", func(h *history) { h.repeat(CountLetters, 0) }, []Kind{Duplicate}},
		{"neighbours swapped", func(h *history) {
			left := h.streams[Left]
			left[30], left[31] = left[31], left[30]
		}, []Kind{Reordered}},
		{"records of a key swapped", func(h *history) {
			first, second := h.find(Right, plain), h.find(Right, nextOfKey(plain))
			*first, *second = *second, *first
		}, []Kind{Reordered}},
		{"counts of a key swapped", func(h *history) {
			h.find(Counts, plain).Value[countSize-1]++
			h.find(Counts, nextOfKey(plain)).Value[countSize-1]--
		}, []Kind{WrongCount}},
		{"another producer's record meets its key", func(h *history) { h.addTwin(lastSent, h.countOf(lastSent)+1) }, nil},
		{"another producer's record is counted apart", func(h *history) { h.addTwin(lastSent, 1) }, []Kind{WrongCount}},
		{"aborted input output", func(h *history) { h.remove(plain, Input) }, []Kind{AbortedRead, WrongWindow}},
		{"aborted input dead-lettered", func(h *history) { h.add(SplitLetters, aborted.Value(), 0) }, []Kind{AbortedRead}},
		{"half a fan-out", func(h *history) { h.remove(plain, Right) }, []Kind{PartialFanOut}},
		{"fan-out from two attempts", func(h *history) { h.find(Right, plain).Value[inputSize]++ }, []Kind{MixedAttempts}},
		{"count reads an aborted attempt", func(h *history) { h.find(Counts, plain).Value[inputSize]++ }, []Kind{MixedAttempts}},
		{"output and letter", func(h *history) { h.add(SplitLetters, plain.Value(), 0) }, []Kind{OutputAndLetter}},
		{"innocent record blamed", func(h *history) {
			h.remove(refused, Left, Right, CountLetters)
			h.add(SplitLetters, refused.Value(), 0)
		}, []Kind{Corrupt}},
		{"garbled value", func(h *history) { h.add(Left, []byte("nonsense!!!"), 3) }, []Kind{Corrupt}},
		{"no stamp", func(h *history) { h.find(Left, plain).Revision = 0 }, []Kind{Corrupt}},
		{"old revision returns", func(h *history) { h.find(Left, lastSent).Revision = 3 }, []Kind{RevisionWentBack}},
		{"counter jumps", func(h *history) { h.find(Counts, lastSent).Value[countSize-1]++ }, []Kind{WrongCount}},
		{"window sum off by one", func(h *history) { h.streams[Windows][1].Value[windowSize-1]++ }, []Kind{WrongWindow}},
		{"window twice", func(h *history) { h.repeat(Windows, 0) }, []Kind{Duplicate}},
		{"window skipped", func(h *history) { h.removeAt(Windows, 1) }, []Kind{Lost}},
		{"window early", func(h *history) {
			h.add(Windows, append(binary.BigEndian.AppendUint64([]byte{0}, testEpoch+6000), make([]byte, 12)...), 0)
		}, []Kind{WrongWindow}},
		{"last window missing", func(h *history) { h.removeAt(Windows, 2) }, []Kind{Behind}},
		{"re-keyed window misses a record", func(h *history) { h.streams[Totals][1].Value[12]-- }, []Kind{WrongWindow}},
		{"re-keyed window opened again", func(h *history) { h.repeat(Totals, 0) }, []Kind{Duplicate}},
		{"re-keyed window skipped", func(h *history) { h.removeAt(Totals, 0) }, []Kind{Lost}},
		{"join gives up on a partner", func(h *history) { h.find(Joined, joined).Value[inputSize] &^= sawCount }, []Kind{WrongJoin}},
		{"look-up misses its row", func(h *history) { h.find(Joined, joined).Value[inputSize] &^= sawRow }, []Kind{StaleLookUp}},
		{"joined twice", func(h *history) { h.repeat(Joined, 0) }, []Kind{Duplicate}},
		{"join loses a record", func(h *history) { h.remove(joined, Joined) }, []Kind{Lost}},
		{"join never catches up", func(h *history) { h.removeAt(Joined, len(h.streams[Joined])-1) }, []Kind{Behind}},
		{"split never catches up", func(h *history) { h.remove(lastSent, Left, Right, Counts) }, []Kind{Behind}},
		{"count never catches up", func(h *history) { h.remove(lastSent, Counts) }, []Kind{Behind}},
		{"redrive fails again", func(h *history) { redrive(h); h.repeat(SplitLetters, 0) }, nil},
		{"redrive never happens", redrive, []Kind{Behind}},
		{"redrive happens twice", func(h *history) {
			redrive(h)
			h.repeat(SplitLetters, 0)
			h.repeat(SplitLetters, 0)
		}, []Kind{Duplicate}},
		{"redrive succeeds", func(h *history) {
			redrive(h)
			count := uint32(1)
			for _, r := range h.streams[Counts] {
				if id, _ := ParseID(r.Value); id.keyByte() == flaky.keyByte() {
					count++
				}
			}
			h.add(Left, withNonce(flaky), 4)
			h.add(Right, withNonce(flaky), 4)
			h.add(Counts, binary.BigEndian.AppendUint32(withNonce(flaky), count), 4)
		}, nil},
	}
	for seed, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			h := faultless()
			c.doctor(h)
			found := h.judge(uint64(seed))
			if len(found) != len(c.want) || slices.ContainsFunc(c.want, func(kind Kind) bool { return !found.Has(kind) }) {
				t.Errorf("want exactly %v, found:\n%s", c.want, found)
			}
		})
	}
}
