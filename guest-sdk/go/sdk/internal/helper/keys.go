package helper

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"ichido"
)

// SortableLength is the length of what Sortable gives.
const SortableLength = 16

// Sortable gives hexadecimal digits that sort as the numbers do.
func Sortable(number int64) []byte {
	return hex.AppendEncode(nil, binary.BigEndian.AppendUint64(nil, uint64(number^math.MinInt64)))
}

// ReadSortable reads the Sortable that data starts with.
func ReadSortable(data []byte) int64 {
	bits, err := strconv.ParseUint(string(data[:min(len(data), SortableLength)]), 16, 64)
	if err != nil {
		panic("other code has written state under a helper's name")
	}
	return int64(bits) ^ math.MinInt64
}

// Keys are the state and timer keys of one helper, which all start with its name and a slash.
type Keys []byte

// NewKeys panics on a slash, with which one helper could take another's keys for its own.
func NewKeys(name string) Keys {
	if strings.Contains(name, "/") {
		panic("the name must not contain a slash")
	}
	return Keys(name + "/")
}

// Of makes a key.
func (k Keys) Of(rest []byte) []byte { return slices.Concat([]byte(k), rest) }

// Own says whether a timer is this helper's.
func (k Keys) Own(timer ichido.Timer) bool { return bytes.HasPrefix(timer.Key, k) }

// Expire removes a timer's entry from state if it is this helper's, and says whether it is.
func (k Keys) Expire(timer ichido.Timer) bool {
	if k.Own(timer) {
		ichido.State.Delete(timer.Key)
	}
	return k.Own(timer)
}

// Take is like Expire, but returns what was stored, or nil.
func (k Keys) Take(timer ichido.Timer) []byte {
	if !k.Own(timer) {
		return nil
	}
	defer ichido.State.Delete(timer.Key)
	return ichido.State.Get(timer.Key)
}

// Timeline is the entries for one key, in order of time: name/TAG LENGTH/KEY/TIME. The length keeps
// the entries of one key from falling among those of another.
type Timeline []byte

// Timeline returns that of a key.
func (k Keys) Timeline(tag byte, key []byte) Timeline {
	head := strconv.AppendInt(k.Of([]byte{tag}), int64(len(key)), 10)
	return slices.Concat(head, []byte("/"), key, []byte("/"))
}

// Parse reads the key of an entry of a Timeline.
func (k Keys) Parse(stateKey []byte) (tag byte, key []byte, time int64) {
	head, rest, _ := bytes.Cut(stateKey[len(k):], []byte("/"))
	// Without a length there is no time either, and ReadSortable says so.
	length, _ := strconv.Atoi(string(head[1:]))
	return head[0], rest[:length:length], ReadSortable(rest[length+1:])
}

// At makes the key for a time.
func (t Timeline) At(time int64) []byte { return slices.Concat([]byte(t), Sortable(time)) }

// Scan returns up to limit entries with first <= time <= last.
func (t Timeline) Scan(first, last int64, limit uint32) []ichido.Entry {
	return ichido.State.Scan(t.At(first), append(t.At(last), '~'), limit)
}
