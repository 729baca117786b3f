package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An input describes a topic's content. Each record is a pure function of its partition and
// offset, so that an output can be checked without reading or storing the input.
type input struct {
	partitions   int
	perPartition int64
	valueBytes   int
	// keysPerPartition are drawn at random, or with cycleKeys taken in turn.
	keysPerPartition int64
	cycleKeys        bool
	// brokenPercent of the values are not JSON.
	brokenPercent uint64
	format        format
}

const (
	inputPrefix = "input-"
	usualKeys   = 10_000
	// Change it with the records' content, so that a kept directory's old topics are not reused.
	inputFormat = 1
)

func newInput(records int64, partitions, valueBytes int) input {
	return input{
		partitions:       partitions,
		perPartition:     ceilDiv(records, int64(partitions)),
		valueBytes:       valueBytes,
		keysPerPartition: ceilDiv(usualKeys, int64(partitions)),
	}
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func (in input) records() int64 { return in.perPartition * int64(in.partitions) }

func (in input) topic() string {
	return fmt.Sprintf("%s%d-%dx%d-%db-%dkeys-%t-%dbroken%s", inputPrefix, inputFormat,
		in.partitions, in.perPartition, in.valueBytes, in.keysPerPartition, in.cycleKeys, in.brokenPercent, in.format)
}

// A place is a record's position in the input.
type place struct {
	partition int32
	offset    int64
}

// nth counts across the partitions, in the order in which records are sent.
func (in input) nth(n int64) place {
	return place{int32(n % int64(in.partitions)), n / int64(in.partitions)}
}

// scramble is SplitMix64's finaliser: a bijection that looks random.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (at place) random(purpose uint64) uint64 {
	return scramble(purpose<<56 | uint64(at.partition)<<40 | uint64(at.offset))
}

func (in input) broken(at place) bool {
	return in.brokenPercent > 0 && at.random(1)%100 < in.brokenPercent
}

func (in input) keyNumber(at place) int64 {
	if in.cycleKeys {
		return at.offset % in.keysPerPartition
	}
	return int64(at.random(2) % uint64(in.keysPerPartition))
}

// A generator makes an input's records. It is for one goroutine.
type generator struct {
	input
	javaPartitioner kgo.TopicPartitioner
	probe           kgo.Record
	// knownKeys holds the first keys of each partition; 0 is one not worked out yet.
	knownKeys [][]uint64
}

func (in input) generator() *generator {
	known := make([][]uint64, in.partitions)
	for partition := range known {
		known[partition] = make([]uint64, min(in.keysPerPartition, usualKeys))
	}
	return &generator{input: in, javaPartitioner: kgo.StickyKeyPartitioner(nil).ForTopic(""), knownKeys: known}
}

// appendKey gives a key that Java's partitioner sends to the record's own partition, so that
// contenders that hash keys and those that follow the input write the same partitions.
func (g *generator) appendKey(to []byte, at place) []byte {
	number, known := g.keyNumber(at), g.knownKeys[at.partition]
	if number >= int64(len(known)) {
		return appendHex(to, g.findKey(at.partition, number), 16)
	}
	if known[number] == 0 {
		known[number] = g.findKey(at.partition, number)
	}
	return appendHex(to, known[number], 16)
}

func (g *generator) findKey(partition int32, number int64) uint64 {
	for salt := uint64(1); ; salt++ {
		key := scramble(salt<<40 | uint64(number)<<8 | uint64(partition))
		g.probe.Key = appendHex(g.probe.Key[:0], key, 16)
		if g.javaPartitioner.Partition(&g.probe, g.partitions) == int(partition) {
			return key
		}
	}
}

var (
	countries = [...]string{"BR", "DE", "FR", "GB", "IN", "JP", "NG", "US"}
	statuses  = [...]string{"created", "paid", "shipped", "returned"}
	prose     = inventProse(8 << 20)
)

// appendValue gives a JSON order of exactly valueBytes, or the same with its email replaced by
// mask. It is compact with sorted fields, so parsing and writing it again changes nothing else.
func (g *generator) appendValue(to []byte, at place, mask string) []byte {
	if g.format != "" {
		return g.appendFormatted(to, at, mask)
	}
	const emailBytes, smallValue = len("01234567@example.com"), 200
	start, a, b := len(to), at.random(3), at.random(4)
	to = strconv.AppendUint(append(to, `{"amount":`...), a%100_000, 10)
	if g.valueBytes >= smallValue {
		to = append(append(to, `,"country":"`...), countries[a>>20%8]...)
		to = appendHex(append(to, `","currency":"EUR","customer":"`...), b, 12)
		to = append(to, '"')
	}
	to = append(to, `,"email":"`...)
	if mask == "" {
		to = append(appendHex(to, a>>32, 8), "@example.com"...)
	} else {
		to = append(to, mask...)
		start += len(mask) - emailBytes
	}
	to = strconv.AppendInt(append(to, `","id":`...), at.offset*int64(g.partitions)+int64(at.partition), 10)
	if g.valueBytes >= smallValue {
		to = strconv.AppendUint(append(to, `,"items":`...), 1+a>>24%9, 10)
		to = strconv.AppendBool(append(to, `,"priority":`...), a>>28%4 == 0)
		to = append(append(append(to, `,"status":"`...), statuses[a>>30%4]...), '"')
	}
	to = append(to, `,"text":"`...)
	length := g.valueBytes - (len(to) - start) - len(`"}`)
	from := int(b >> 16 % uint64(len(prose)-length))
	to = append(append(to, prose[from:from+length]...), `"}`...)
	if g.broken(at) {
		to[len(to)-1] = ','
	}
	return to
}

func (g *generator) record(topic string, at place) *kgo.Record {
	key := g.appendKey(make([]byte, 0, 16+g.valueBytes), at)
	value := g.appendValue(key[len(key):], at, "")
	return &kgo.Record{Topic: topic, Partition: at.partition, Key: key, Value: value}
}

func appendHex(to []byte, x uint64, digits int) []byte {
	for range digits {
		to = append(to, "0123456789abcdef"[x&15])
		x >>= 4
	}
	return to
}

// inventProse makes filler that compresses about as well as text does.
func inventProse(bytes int) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 1000)
	for i := range words {
		word := make([]byte, 2+random.IntN(8))
		for j := range word {
			word[j] = byte('a' + random.IntN(26))
		}
		words[i] = string(word) + " "
	}
	var text strings.Builder
	for text.Len() < bytes {
		text.WriteString(words[random.IntN(len(words))])
	}
	return text.String()
}
