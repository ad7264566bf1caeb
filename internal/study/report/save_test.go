package report

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
)

func TestAFailedWriteKeepsTheLastPage(t *testing.T) {
	dir := t.TempDir()
	if err := save(dir, PageFile, durable.Bytes([]byte("whole"))); err != nil {
		t.Fatal(err)
	}
	err := save(dir, PageFile, func(w io.Writer) error { return errors.Join(durable.Bytes([]byte("ha"))(w), io.ErrShortWrite) })
	if page, _ := os.ReadFile(filepath.Join(dir, PageFile)); err == nil || string(page) != "whole" {
		t.Errorf("the page is %q, after the error %v", page, err)
	}
}
