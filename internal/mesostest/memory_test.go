package mesostest

import (
	"io"
	"net"
	"net/http"
)

// memoryNetwork hands requests straight to their handlers, so that it works in
// a synctest bubble.
type memoryNetwork map[string]http.Handler

func (n memoryNetwork) serve(handler http.Handler) *port {
	p := &port{tcp: net.TCPAddr{IP: net.ParseIP(loopback), Port: 5050 + len(n)}}
	n[p.addr()] = handler
	return p
}

func (n memoryNetwork) equip(c *client) { c.http = &http.Client{Transport: n} }

func (memoryNetwork) close() {}

func (n memoryNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	body, pipe := io.Pipe()
	w := &memoryWriter{PipeWriter: pipe, response: &http.Response{Header: http.Header{}, Body: body}, begun: make(chan struct{})}
	failed := make(chan struct{})
	go func() {
		defer func() {
			if recover() != nil {
				pipe.CloseWithError(io.ErrUnexpectedEOF)
				close(failed)
			}
		}()
		n[r.URL.Host].ServeHTTP(w, r)
		w.Flush()
		pipe.Close()
	}()
	select {
	case <-w.begun:
		return w.response, nil
	case <-failed:
		return nil, io.ErrUnexpectedEOF
	}
}

type memoryWriter struct {
	*io.PipeWriter
	response *http.Response
	begun    chan struct{}
}

func (w *memoryWriter) Header() http.Header { return w.response.Header }

func (w *memoryWriter) Flush() { w.WriteHeader(http.StatusOK) }

func (w *memoryWriter) WriteHeader(status int) {
	if w.response.StatusCode == 0 {
		w.response.StatusCode = status
		close(w.begun)
	}
}

func (w *memoryWriter) Write(data []byte) (int, error) {
	w.Flush()
	return w.PipeWriter.Write(data)
}
