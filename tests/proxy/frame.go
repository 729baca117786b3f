package proxy

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxFrameBytes = 128 << 20

// readFrame returns one request or reply, with its length prefix.
func readFrame(from io.Reader) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(from, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size < 4 || size > maxFrameBytes {
		return nil, fmt.Errorf("a frame of %d bytes is not Kafka's", size)
	}
	frame := make([]byte, 4+size)
	copy(frame, prefix[:])
	_, err := io.ReadFull(from, frame[4:])
	return frame, err
}

// request is a frame from a client, and the little that faults need to know of it.
type request struct {
	frame       []byte
	key         kmsg.Key
	version     int16
	correlation int32
	// transactionalID is empty unless the request is a step of a transaction.
	transactionalID string
	// reply is the broker's frame, once it has come.
	reply []byte
}

func parseRequest(frame []byte) request {
	body := kbin.Reader{Src: frame[4:]}
	r := request{frame: frame, key: kmsg.Key(body.Int16()), version: body.Int16(), correlation: body.Int32()}
	switch r.key {
	case kmsg.Produce, kmsg.InitProducerID, kmsg.TxnOffsetCommit, kmsg.EndTxn:
	default:
		return r
	}
	// All four start with the transactional id.
	var id *string
	if body = r.body(); r.emptyReply().IsFlexible() {
		id = body.CompactNullableString()
	} else {
		id = body.NullableString()
	}
	if id != nil {
		r.transactionalID = *id
	}
	return r
}

// body is what follows the header.
func (r request) body() kbin.Reader {
	body := kbin.Reader{Src: r.frame[12:]}
	body.NullableString() // the client id
	if r.emptyReply().IsFlexible() {
		kmsg.SkipTags(&body)
	}
	return body
}

func (r request) decode() (kmsg.Request, error) {
	decoded := r.key.Request()
	decoded.SetVersion(r.version)
	return decoded, decoded.ReadFrom(r.body().Src)
}

func (r request) emptyReply() kmsg.Response {
	reply := r.key.Response()
	reply.SetVersion(r.version)
	return reply
}

// replyBody is what follows the header of the broker's answer.
func (r request) replyBody(frame []byte) []byte {
	body := kbin.Reader{Src: frame[8:]}
	// A client reads this one reply before it knows what the broker speaks, so its header never changes.
	if r.emptyReply().IsFlexible() && r.key != kmsg.ApiVersions {
		kmsg.SkipTags(&body)
	}
	return body.Src
}

// errorCode reads the broker's answer to an EndTxn or a TxnOffsetCommit.
func (r request) errorCode(frame []byte) (int16, error) {
	reply := r.emptyReply()
	if err := reply.ReadFrom(r.replyBody(frame)); err != nil {
		return 0, err
	}
	switch reply := reply.(type) {
	case *kmsg.EndTxnResponse:
		return reply.ErrorCode, nil
	case *kmsg.TxnOffsetCommitResponse:
		if len(reply.Topics) > 0 && len(reply.Topics[0].Partitions) > 0 {
			return reply.Topics[0].Partitions[0].ErrorCode, nil
		}
	}
	return 0, fmt.Errorf("the reply to %s has no error code", r.key.Name())
}
