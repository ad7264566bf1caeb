package durable_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	for name, replace := range map[string]func(string, fs.FileMode, func(io.Writer) error) error{"Replace": durable.Replace, "Write": durable.Write} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "new folder", "page")
			want := func(text string) {
				t.Helper()
				got, _ := os.ReadFile(path)
				files, _ := os.ReadDir(filepath.Dir(path))
				if string(got) != text || len(files) != 1 {
					t.Fatalf("the file has %.20q, want %q; the folder has %v", got, text, files)
				}
			}
			if err := durable.WriteFile(path, []byte("good"), 0o600); err != nil {
				t.Fatal(err)
			}
			full := errors.New("the disk is full")
			err := replace(path, 0o666, func(w io.Writer) error { return errors.Join(durable.Bytes(make([]byte, 1<<16))(w), full) })
			if !errors.Is(err, full) {
				t.Errorf("got %v, want %v", err, full)
			}
			want("good")

			if err := os.WriteFile(durable.Draft(path), []byte("left by a crash"), 0o600); err != nil {
				t.Fatal(err)
			}
			for _, text := range []string{"better", "best"} {
				if err := replace(path, 0o666, durable.Bytes([]byte(text))); err != nil {
					t.Fatal(err)
				}
				want(text)
			}
			if info, _ := os.Stat(path); info.Mode() != 0o600 {
				t.Errorf("a private file became %v", info.Mode())
			}
		})
	}
}
