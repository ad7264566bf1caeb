package wire

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// pipeline is a connection that carries a session's calls by HTTP/1.1 pipelining:
// many in one write, and then their answers. Every task takes three
// acknowledgements, a call each, and a round trip apiece would be most of the
// cost of a launch. net/http's client cannot pipeline.
type pipeline struct {
	session *Session
	conn    net.Conn
	answers *bufio.Reader
	used    time.Time
	// unwatch keeps the session's end from closing conn.
	unwatch func() bool
	out     bytes.Buffer
}

// send returns once the master has taken every call, or at the first failure.
func (l *pipeline) send(calls []*sched.Call) error {
	for len(calls) > 0 {
		if err := l.write(calls); err != nil {
			return fmt.Errorf("%v: %w", calls[0].Type, err)
		}
		// A server that announces the connection's end carries out no further
		// call on it, so those go on the next.
		for len(calls) > 0 && l.conn != nil {
			if err := l.readAnswer(); err != nil {
				return fmt.Errorf("%v: %w", calls[0].Type, err)
			}
			calls = calls[1:]
		}
	}
	return nil
}

func (l *pipeline) write(calls []*sched.Call) error {
	l.out.Reset()
	for _, call := range calls {
		call.FrameworkID = l.session.framework
		body, err := call.Marshal()
		if err != nil {
			return err
		}
		fmt.Fprintf(&l.out, "%sContent-Length: %d\r\n\r\n%s", l.session.head, len(body), body)
	}
	if err := l.connect(); err != nil {
		return err
	}
	if err := l.conn.SetWriteDeadline(time.Now().Add(callTimeout)); err != nil {
		return err
	}
	_, err := l.out.WriteTo(l.conn)
	return err
}

func (l *pipeline) readAnswer() error {
	l.used = time.Now()
	if err := l.conn.SetReadDeadline(l.used.Add(callTimeout)); err != nil {
		return err
	}
	response, err := http.ReadResponse(l.answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := l.session.client.refusalOf(response); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.Close {
		l.disconnect()
	}
	return nil
}

// connect replaces a connection that has been idle long enough for a proxy or
// firewall to have dropped it.
func (l *pipeline) connect() error {
	if l.conn != nil && time.Since(l.used) < idleTimeout {
		return nil
	}
	l.disconnect()
	s := l.session
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := dialer.DialContext
	if s.client.address.tls {
		dial = (&tls.Dialer{NetDialer: dialer, Config: s.client.transport.TLSClientConfig}).DialContext
	}
	conn, err := dial(s.ctx, "tcp", s.Leader)
	if err != nil {
		return err
	}
	l.conn, l.answers = conn, bufio.NewReader(conn)
	l.unwatch = context.AfterFunc(s.ctx, func() { conn.Close() })
	return nil
}

func (l *pipeline) disconnect() {
	if l.conn != nil {
		l.unwatch()
		l.conn.Close()
		l.conn = nil
	}
}

// requestHead returns what every call of a session starts with.
func requestHead(leader string, header http.Header) []byte {
	var head bytes.Buffer
	fmt.Fprintf(&head, "POST %s HTTP/1.1\r\nHost: %s\r\n", schedulerPath, leader)
	_ = header.Write(&head) // A buffer does not fail.
	return head.Bytes()
}
