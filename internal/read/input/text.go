package input

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEncoding is the error for bytes that are not text.
var ErrEncoding = errors.New("not UTF-8 text; save the file as UTF-8")

// Text returns r as UTF-8 without a byte-order mark, and with each line ending
// in LF, whether it ended in LF, CR LF or CR.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), lineFeeds{}))
}

// lineFeeds is the transformer of line ends, which x/text lacks.
type lineFeeds struct{ transform.NopResetter }

func (lineFeeds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if !atEOF && bytes.HasSuffix(src, []byte("\r")) {
		src, err = src[:len(src)-1], transform.ErrShortSrc // its LF may follow
	}
	text := bytes.ReplaceAll(bytes.ReplaceAll(src, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if len(text) > len(dst) {
		return 0, 0, transform.ErrShortDst
	}
	return copy(dst, text), len(src), err
}
