// Package discovery is the files through which clients find a server: its
// address and its token.
package discovery

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/internal/read/input"
)

const (
	format    = 1
	noteFile  = "server.json"
	tokenFile = "serve.token"
	maxBytes  = 64 << 10
)

// Note says how to reach a server from its own machine. It holds no secret.
type Note struct {
	Format    int    `json:"format"`
	URL       string `json:"url"`
	TokenFile string `json:"token_file"`
	// CertFile is the server's own certificate, and Name a host that it is valid for.
	CertFile string `json:"cert_file,omitempty"`
	Name     string `json:"name,omitempty"`
}

// Home returns the folder with the user's token, and the note of the server that
// they started last.
func Home() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "rheostat"), err
}

// Read returns the note in a folder.
func Read(dir string) (note Note, err error) {
	path := filepath.Join(dir, noteFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return note, err
	}
	if err := json.Unmarshal(data, &note); err != nil {
		return note, fmt.Errorf("%s: %w; start the server again to rewrite it", path, err)
	}
	if note.Format > format {
		return note, fmt.Errorf("%s has format %d, from a newer Rheostat; upgrade to read it", path, note.Format)
	}
	return note, nil
}

// Write leaves the note in a folder.
func (n Note) Write(dir string) error {
	n.Format = format
	data, err := json.MarshalIndent(n, "", " ")
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, noteFile), append(data, '\n'), 0o644)
}

// DefaultToken returns the path of the user's token, which need not exist yet.
func DefaultToken() (string, error) {
	home, err := Home()
	return filepath.Join(home, tokenFile), err
}

// ReadToken returns the token in a file.
func ReadToken(path string) (string, error) {
	data, err := input.ReadFile(path, maxBytes)
	if err == nil {
		var text bytes.Buffer
		_, err = text.ReadFrom(input.Text(bytes.NewReader(data)))
		if words := strings.Fields(text.String()); err == nil && len(words) == 1 {
			return words[0], nil
		}
		err = errors.New("a token file holds one word; copy the server's again or, if this is the server's, remove it and restart")
	}
	return "", input.In(path, err)
}

// MakeToken writes a new token that its owner alone can read, unless the file exists.
func MakeToken(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A link puts it in place whole, and never over that of a server that was quicker.
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	if err := durable.WriteFile(draft, []byte(rand.Text()+rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
