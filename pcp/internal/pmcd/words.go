package pmcd

import "encoding/binary"

func words(values ...uint32) []byte {
	var body []byte
	for _, value := range values {
		body = binary.BigEndian.AppendUint32(body, value)
	}
	return body
}

// appendText adds a string: its length, then its bytes padded to whole words.
func appendText(body []byte, text string) []byte {
	body = append(binary.BigEndian.AppendUint32(body, uint32(len(text))), text...)
	return append(body, make([]byte, -len(text)&3)...)
}

// reader takes a body apart. Past the end it gives zeros and sets short.
type reader struct {
	data  []byte
	at    int
	short bool
}

func (r *reader) take(n uint64) []byte {
	if r.short = r.short || n > uint64(len(r.data)-r.at); r.short {
		return nil
	}
	r.at += int(n)
	return r.data[r.at-int(n) : r.at]
}

func (r *reader) word() uint32 {
	if word := r.take(4); word != nil {
		return binary.BigEndian.Uint32(word)
	}
	return 0
}

// count reads a number of items, each of which takes a word or more.
func (r *reader) count() int { return r.bound(r.word()) }

func (r *reader) bound(count uint32) int {
	if r.short = r.short || uint64(count) > uint64(len(r.data)-r.at)/4; r.short {
		return 0
	}
	return int(count)
}

func (r *reader) text() string {
	size := uint64(r.word())
	text := r.take(size)
	r.take(-size & 3)
	return string(text)
}

func (r *reader) err() error {
	if r.short {
		return errMalformed
	}
	return nil
}
