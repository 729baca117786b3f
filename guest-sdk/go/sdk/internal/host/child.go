//go:build !wasip1

package host

// The `ichido unit-test-host` process, which keeps the state, timers and clocks of every unit test.

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"

	"ichido/internal/wire"
)

// Command says what a request asks of the child. docs/batch-abi.md in Ichido's repository lists them.
type Command byte

const (
	callHelper Command = iota
	getEntry
	putEntry
	scanEntries
	readClock
	setTimer
	holdWatermark
	BeginRecord
	EndCall
	BeginTimer
	DeclareInput
	AllowDisorder
	MoveClock
	SilenceInput
	MoveWatermark
	listEntries
	ListTimers
	ReadHold
	StartWallTime
	forgetHost
)

// Request is a command and its arguments.
type Request struct {
	Command Command
	N, M    int64
	A, B    []byte
}

func (r Request) encode(hostNumber int32) []byte {
	var body, message wire.Writer
	body.Int32(hostNumber)
	body.Byte(byte(r.Command))
	body.Int64(r.N)
	body.Int64(r.M)
	body.Bytes(r.A)
	body.Bytes(r.B)
	message.Bytes(body.Buffer)
	return message.Buffer
}

type child struct {
	requests io.Writer
	replies  *bufio.Reader
}

// theChild is started on first use. It ends when this process does, as that closes its input.
var theChild = sync.OnceValue(func() child {
	program := cmp.Or(os.Getenv("ICHIDO_BIN"), "ichido")
	command := exec.Command(program, "unit-test-host")
	command.Stderr = os.Stderr
	requests, requestsErr := command.StdinPipe()
	replies, repliesErr := command.StdoutPipe()
	if err := cmp.Or(requestsErr, repliesErr, command.Start()); err != nil {
		panic(fmt.Sprintf("a test that uses state or timers needs the ichido program: "+
			"put it on the PATH, or set ICHIDO_BIN to its path (%v)", err))
	}
	return child{requests, bufio.NewReader(replies)}
})

// exchange sends messages, and returns the reply to the last.
func (c child) exchange(messages [][]byte) (last wire.Reply) {
	// The child stops reading once its unread replies fill the pipe, so only a few go at a time.
	for some := range slices.Chunk(messages, 64) {
		_, err := c.requests.Write(slices.Concat(some...))
		mustReachChild(err)
		for range some {
			mustNotBeRefused(last)
			last = c.readReply()
		}
	}
	return last
}

func (c child) readReply() wire.Reply {
	var length [4]byte
	_, err := io.ReadFull(c.replies, length[:])
	mustReachChild(err)
	reply := make([]byte, binary.LittleEndian.Uint32(length[:]))
	_, err = io.ReadFull(c.replies, reply)
	mustReachChild(err)
	return wire.ReadReply(reply)
}

func mustReachChild(err error) {
	if err != nil {
		panic(fmt.Sprintf("`ichido unit-test-host` has stopped; is ichido older than this SDK? (%v)", err))
	}
}

// mustNotBeRefused panics where the real host would trap.
func mustNotBeRefused(reply wire.Reply) {
	if reply.Status == wire.Refused {
		panic(reply.Message())
	}
}
