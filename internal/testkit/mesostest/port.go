package mesostest

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"testing"
)

// port is a place where a process serves HTTP/1.1. It stays bound while the
// process is down, so that nothing else takes it, and then drops every connection.
//
// Like Mesos it answers pipelined calls in batches. net/http's server makes
// several system calls for each, which would set the pace of every benchmark.
type port struct {
	t       testing.TB
	tcp     net.TCPAddr
	handler http.Handler
	// secure is nil without TLS.
	secure *tls.Config
	// listener is nil on a network without sockets.
	listener net.Listener

	mu    sync.Mutex
	down  bool
	conns map[net.Conn]bool
}

func (p *port) addr() string { return p.tcp.String() }

func (p *port) isOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.down
}

func (p *port) setOpen(open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down = !open; p.down {
		for conn := range p.conns {
			_ = conn.Close()
		}
	}
}

func (p *port) close() {
	if p.setOpen(false); p.listener != nil {
		_ = p.listener.Close()
	}
}

func (p *port) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		p.conns = map[net.Conn]bool{}
	}
	p.conns[conn] = true
	return !p.down
}

func (p *port) drop(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, conn)
	_ = conn.Close()
}

// hangUp ends a request with no answer, and a stream with no final chunk.
func hangUp() { panic(hungUp{}) }

type hungUp struct{}

// converse answers a connection's requests in order.
func (p *port) converse(conn net.Conn) {
	defer p.drop(conn)
	if !p.admit(conn) {
		return
	}
	if p.secure != nil {
		conn = tls.Server(conn, p.secure)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w := &responder{conn: conn, out: bufio.NewWriterSize(conn, 32<<10), header: http.Header{}, closed: cancel}
	defer func() {
		if cause := recover(); cause != nil && cause != (hungUp{}) {
			p.t.Errorf("test master: panic: %v\n%s", cause, debug.Stack())
		}
		_ = w.out.Flush()
	}()
	for in := bufio.NewReaderSize(w, 32<<10); !w.streaming; {
		r, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		p.handler.ServeHTTP(w, r.WithContext(ctx))
		if w.finish(); r.Body.Close() != nil || r.Close {
			return
		}
	}
}

// responder is the [http.ResponseWriter] of each of a connection's requests in
// turn. A failed write shows at the next flush.
type responder struct {
	conn net.Conn
	out  *bufio.Writer
	// closed is called when the client closes a stream.
	closed func()

	header    http.Header
	status    int
	body      []byte
	streaming bool
}

// Read sends the answers so far before it waits for more requests.
func (w *responder) Read(into []byte) (int, error) {
	if err := w.out.Flush(); err != nil {
		return 0, err
	}
	return w.conn.Read(into)
}

func (w *responder) Header() http.Header { return w.header }

func (w *responder) WriteHeader(status int) { w.status = status }

func (w *responder) Write(data []byte) (int, error) {
	w.body = append(w.body, data...)
	return len(data), nil
}

func (w *responder) writeHead(framing string) {
	if w.status == 0 {
		w.status = http.StatusOK
	}
	fmt.Fprintf(w.out, "HTTP/1.1 %d %s\r\n", w.status, http.StatusText(w.status))
	_ = w.header.Write(w.out)
	fmt.Fprint(w.out, framing, "\r\n\r\n")
}

// FlushError sends the body so far as a chunk, which makes the answer a stream.
func (w *responder) FlushError() error {
	if !w.streaming {
		w.streaming = true
		w.writeHead("Connection: close\r\nTransfer-Encoding: chunked")
		go func() {
			_, _ = io.Copy(io.Discard, w.conn)
			w.closed()
		}()
	}
	if len(w.body) > 0 {
		fmt.Fprintf(w.out, "%x\r\n%s\r\n", len(w.body), w.body)
		w.body = w.body[:0]
	}
	return w.out.Flush()
}

func (w *responder) finish() {
	if w.streaming {
		fmt.Fprint(w.out, "0\r\n\r\n")
		return
	}
	w.writeHead(fmt.Sprint("Content-Length: ", len(w.body)))
	_, _ = w.out.Write(w.body)
	w.status, w.body = 0, w.body[:0]
	clear(w.header)
}
