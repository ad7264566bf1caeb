package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/workload"
)

func Example() {
	ctx := context.Background()
	c, err := client.Find(client.Where{})
	if err != nil {
		log.Fatal(err)
	}
	job, err := c.Submit(ctx, client.Submission{Tasks: []workload.Task{{Name: "dgemm", Cmd: "./dgemm", CPU: 4, RAM: 2048, Inst: 10}}})
	if err == nil {
		job, err = c.Wait(ctx, job.ID)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.State)
}

func TestSubmissionWhoseAnswerIsLostKeepsItsID(t *testing.T) {
	ids := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var s client.Submission
		_ = json.NewDecoder(r.Body).Decode(&s)
		if ids <- s.ID; len(ids) == 1 {
			panic(http.ErrAbortHandler)
		}
		_ = json.NewEncoder(w).Encode(client.Job{ID: s.ID})
	}))
	defer server.Close()
	job, err := client.New(server.URL, "token", nil).Submit(t.Context(), client.Submission{})
	if err != nil {
		t.Fatal(err)
	}
	if first, second := <-ids, <-ids; first == "" || first != second || job.ID != first {
		t.Errorf("sent %q and %q, and got %q", first, second, job.ID)
	}
}

func TestTokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	_, err := client.New(server.URL, "token", nil).Status(t.Context())
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != http.StatusTemporaryRedirect {
		t.Errorf("got %v", err)
	}
}
