package discovery

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestServersThatStartTogetherShareOnePrivateToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), tokenFile)
	var servers sync.WaitGroup
	var tokens [8]string
	for i := range tokens {
		servers.Go(func() {
			err := MakeToken(path)
			if err == nil {
				tokens[i], err = ReadToken(path)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	servers.Wait()
	for _, token := range tokens {
		if len(token) < 32 || token != tokens[0] {
			t.Fatalf("the tokens are %q", tokens)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestATokenFileHoldsOneWord(t *testing.T) {
	for text, want := range map[string]string{"sesame": "sesame", "\ufeff sesame\r\n": "sesame", "": "", "open sesame": ""} {
		got, err := ReadToken(filepath.Join(testenv.DirWith(t, map[string]string{"token": text}), "token"))
		if got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestANoteThatCannotBeUsedGetsARemedy(t *testing.T) {
	for text, remedy := range map[string]string{`{"format": 2}`: "upgrade", `{"form`: "start the server again"} {
		if _, err := Read(testenv.DirWith(t, map[string]string{noteFile: text})); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
