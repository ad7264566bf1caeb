// Package pmcd is a client of the Performance Metrics Collector Daemon, in
// version 2 of its protocol, which every release of PCP speaks.
//
// A message is a sequence of big-endian 32-bit words: its length in bytes, its
// type, the sender's pid, and a body.
package pmcd

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Types of message.
const (
	typeError       = 0x7000
	typeResult      = 0x7001
	typeProfile     = 0x7002
	typeFetch       = 0x7003
	typeDescRequest = 0x7004
	typeDesc        = 0x7005
	typeInstRequest = 0x7006
	typeInstances   = 0x7007
	typeCredentials = 0x700c
	typeIDs         = 0x700d
	typeNames       = 0x700e
	typeTraverse    = 0x7010
)

const (
	headerBytes     = 12
	maxMessageBytes = 16 << 20
	// timeout bounds each exchange. pmcd itself gives up on an agent after 5 s.
	timeout = 8 * time.Second
)

var errMalformed = errors.New("the answer is not one of pmcd's")

// Code is an error that pmcd reports. The connection is still good after one.
type Code int32

// The codes that have a text of their own.
const (
	UnknownName Code = -12357
	NoAgent     Code = -12386
	Denied      Code = -12387
	tooMany     Code = -12388
)

func (c Code) Error() string {
	switch c {
	case UnknownName:
		return "no such metric"
	case NoAgent:
		return "its PCP agent is not running"
	case Denied:
		return "permission denied"
	case tooMany:
		return "pmcd takes no more connections from this host"
	}
	return fmt.Sprintf("PCP error %d ('pmerr -- %[1]d' explains it)", int32(c))
}

// Conn is a connection to pmcd. It is not safe for concurrent use, and is of no
// more use after an error that is not a [Code].
type Conn struct {
	net net.Conn
	// changes gathers the notices that pmcd sends ahead of a result.
	changes uint32
}

// Dial connects to HOST:PORT.
func Dial(ctx context.Context, address string) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Conn{net: socket}
	if err := c.within(ctx, c.greet); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connection.
func (c *Conn) Close() error { return c.net.Close() }

// greet reads pmcd's greeting, an error message with a word of features, and
// answers with our version and a profile that selects every instance.
func (c *Conn) greet() error {
	const needsCredentials, needsCertificate = 1 << 3, 1 << 7
	const versionCredential, version = 1, 2
	// A refusal is numbered as in version 1, since pmcd does not know ours yet.
	const firstOldCode, firstCode = -1000, -12345
	kind, greeting, err := c.receive()
	if err != nil {
		return err
	}
	switch code, features := Code(greeting.word()), greeting.word(); {
	case kind == typeError && code <= firstOldCode && code > firstCode:
		return code - firstOldCode + firstCode
	case kind == typeError && code < 0:
		return code
	case kind != typeError || greeting.short:
		return errMalformed
	case features&(needsCredentials|needsCertificate) != 0:
		return errors.New("it requires authentication, which is not supported: run the power agent on that node instead")
	}
	if err := c.send(typeCredentials, words(1, versionCredential<<24|version<<16)); err != nil {
		return err
	}
	return c.send(typeProfile, words(0, 0, 0, 0))
}

// within runs an exchange until it ends, times out or ctx does.
func (c *Conn) within(ctx context.Context, exchange func() error) error {
	if err := c.net.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { c.net.Close() })
	err := exchange()
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}

// ask sends a request and returns the body of its answer.
func (c *Conn) ask(ctx context.Context, request uint32, body []byte, answer uint32) (reply *reader, err error) {
	err = c.within(ctx, func() error {
		if err := c.send(request, body); err != nil {
			return err
		}
		for {
			var kind uint32
			switch kind, reply, err = c.receive(); {
			case err != nil || kind == answer:
				return err
			case kind != typeError:
				return errMalformed
			}
			code := Code(reply.word())
			if code < 0 {
				return code
			}
			c.changes |= uint32(code)
		}
	})
	return reply, err
}

func (c *Conn) send(kind uint32, body []byte) error {
	_, err := c.net.Write(append(words(uint32(headerBytes+len(body)), kind, 0), body...))
	return err
}

func (c *Conn) receive() (kind uint32, body *reader, err error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(c.net, header[:]); err != nil {
		return 0, nil, closed(err)
	}
	size := binary.BigEndian.Uint32(header[:])
	if size < headerBytes || size > maxMessageBytes {
		return 0, nil, errMalformed
	}
	data := make([]byte, size-headerBytes)
	if _, err := io.ReadFull(c.net, data); err != nil {
		return 0, nil, closed(err)
	}
	return binary.BigEndian.Uint32(header[4:]), &reader{data: data}, nil
}

func closed(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("it closed the connection")
	}
	return err
}
