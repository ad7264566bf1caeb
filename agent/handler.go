package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/rheostat-sched/rheostat/internal/httpapi"
)

const mostBodyBytes = 4 << 10

func (a *Agent) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /metrics", a.guard(a.serveMetrics))
	mux.Handle("GET /v1/node", a.guard(answer(func(r *http.Request) (Node, error) { return a.Node(r.Context()) })))
	mux.Handle("GET /v1/samples", a.guard(answer(a.getSamples)))
	mux.Handle("PUT /v1/cap", a.guard(answer(a.putCap)))
	mux.Handle("DELETE /v1/cap", a.guard(answer(a.deleteCap)))
	return http.MaxBytesHandler(mux, mostBodyBytes)
}

func (a *Agent) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		token, public := a.settings.Token, a.settings.PublicMetrics && r.URL.Path == "/metrics"
		a.mu.Unlock()
		switch {
		case token == "" && r.Method != http.MethodGet && r.Method != http.MethodHead:
			refuse(w, &Refusal{Status: http.StatusForbidden, Message: "this agent has no token, so it is read-only; start it with --token-file"})
		case token != "" && !public && !httpapi.Presents(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, &Refusal{Status: http.StatusUnauthorized, Message: "the token is missing or wrong"})
		default:
			next(w, r)
		}
	}
}

func answer[T any](call func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if result, err := call(r); err != nil {
			refuse(w, err)
		} else {
			httpapi.Send(w, http.StatusOK, result)
		}
	}
}

func refuse(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		refusal = &Refusal{Status: http.StatusInternalServerError, Message: err.Error()}
	}
	httpapi.Send(w, refusal.Status, refusal)
}

func (a *Agent) getSamples(r *http.Request) (Page, error) {
	after, err := queryNumber(r, "after")
	if err != nil {
		return Page{}, err
	}
	return a.Samples(r.Context(), after, r.URL.Query().Has("fresh"))
}

func (a *Agent) putCap(r *http.Request) (Cap, error) {
	var request CapRequest
	if err := decodeBody(r, &request); err != nil {
		return Cap{}, err
	}
	return a.SetCap(r.Context(), request)
}

// deleteCap takes the claim from the query or the body. One that was overlooked
// would pass for the operator's.
func (a *Agent) deleteCap(r *http.Request) (Node, error) {
	for key := range r.URL.Query() {
		if key != "holder" && key != "seq" {
			return Node{}, badRequest(fmt.Sprintf("the query may have holder and seq, not %q", key))
		}
	}
	seq, err := queryNumber(r, "seq")
	if err != nil {
		return Node{}, err
	}
	claim := Claim{Holder: r.URL.Query().Get("holder"), Seq: seq}
	if err := decodeBody(r, &claim); err != nil {
		return Node{}, err
	}
	if err := a.Release(r.Context(), claim); err != nil {
		return Node{}, err
	}
	return a.Node(r.Context())
}

func queryNumber(r *http.Request, name string) (uint64, error) {
	number, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get(name), "0"), 10, 64)
	if err != nil {
		return 0, badRequest(name + " must be a whole number, 0 or more")
	}
	return number, nil
}

// decodeBody refuses unknown fields, since a misspelt on_expiry or holder would
// change what becomes of the node. An empty body sets nothing.
func decodeBody[T any](r *http.Request, into *T) error {
	err := httpapi.Decode(r, into)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &Refusal{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("a request may have at most %d bytes", mostBodyBytes)}
	}
	if err == nil {
		return nil
	}
	return badRequest(`the body must be JSON such as {"watts": 120, "lease_s": 30}: ` + err.Error())
}
