package agent

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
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
		case token != "" && !public && !presents(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, &Refusal{Status: http.StatusUnauthorized, Message: "the token is missing or wrong"})
		default:
			next(w, r)
		}
	}
}

// presents compares digests, so that the time taken does not even tell the length.
func presents(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	have, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(have[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func answer[T any](call func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if result, err := call(r); err != nil {
			refuse(w, err)
		} else {
			send(w, http.StatusOK, result)
		}
	}
}

func refuse(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		refusal = &Refusal{Status: http.StatusInternalServerError, Message: err.Error()}
	}
	send(w, refusal.Status, refusal)
}

func send[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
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
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("more follows the object")
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &Refusal{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("a request may have at most %d bytes", mostBodyBytes)}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return badRequest(`the body must be JSON such as {"watts": 120, "lease_s": 30}: ` + err.Error())
}
