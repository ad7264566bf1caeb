package input

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestThePlaceComesFirstWhateverOrderItIsLearnedIn(t *testing.T) {
	cause := errors.New("bad")
	err := In("w.json", At(1, About("task 2", About("cpu", At(7, cause)))))
	if want := "w.json:7: task 2: cpu: bad"; err.Error() != want || !errors.Is(err, cause) {
		t.Errorf("got %q; want %q, wrapping the cause", err, want)
	}
	err = In("run.yaml", At(3, About("workload", err)))
	if want := "run.yaml:3: workload: w.json:7: task 2: cpu: bad"; err.Error() != want {
		t.Errorf("got %q; want %q", err, want)
	}
}

func TestSizeLimitsHoldForFilesAndStreams(t *testing.T) {
	const limit = 1 << 20
	large := make([]byte, limit+1)
	path := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(path, large, 0o600); err != nil {
		t.Fatal(err)
	}
	_, readErr := ReadFile(path, limit)
	_, streamErr := ReadAll(bytes.NewReader(large), limit)
	for _, err := range []error{readErr, streamErr} {
		if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("got %v; want the limit", err)
		}
	}
}

func FuzzEveryLineEndsInLF(f *testing.F) {
	for _, seed := range []string{"a\rb\r", "a\r\nb\r\r\n\n", "\r", strings.Repeat("abcd\r\n\r", 5000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = "no mark" + text
		want := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
		for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, err := io.ReadAll(Text(source)); string(got) != want || err != nil {
				t.Errorf("%q gave %q, %v", text, got, err)
			}
		}
	})
}
