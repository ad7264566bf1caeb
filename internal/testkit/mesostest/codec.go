package mesostest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/gogo/protobuf/proto"
)

// message is any of mesos-go's calls, events and responses.
type message interface {
	proto.Marshaler
	proto.Unmarshaler
	json.Marshaler
	json.Unmarshaler
}

// decode reads a call in the encoding that it declares.
func decode(w http.ResponseWriter, r *http.Request, call message) *refusal {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return &refusal{http.StatusMethodNotAllowed, fmt.Sprintf("405 Method Not Allowed. Expecting one of { 'POST' }, but received '%s'.", r.Method)}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		hangUp()
	}
	switch r.Header.Get("Content-Type") {
	case "":
		return badRequest("Expecting 'Content-Type' to be present")
	case protobufType:
		if call.Unmarshal(body) != nil {
			return badRequest("Failed to parse body into Call protobuf")
		}
	case jsonType:
		if !json.Valid(body) {
			return badRequest("Failed to parse body into JSON: syntax error")
		}
		if err := unmarshalJSON(body, call); err != nil {
			return badRequest("Failed to convert JSON into Call protobuf: %v", err)
		}
	default:
		return &refusal{http.StatusUnsupportedMediaType, "Expecting 'Content-Type' of application/json or application/x-protobuf"}
	}
	return nil
}

// negotiate returns the encoding for the answer. Mesos prefers JSON.
func negotiate(r *http.Request) (string, *refusal) {
	accept := r.Header.Get("Accept")
	switch {
	case accept == "" || strings.Contains(accept, "*/*") || strings.Contains(accept, jsonType):
		return jsonType, nil
	case strings.Contains(accept, protobufType):
		return protobufType, nil
	}
	return "", &refusal{http.StatusNotAcceptable, "Expecting 'Accept' to allow 'application/x-protobuf' or 'application/json'"}
}

func encode(encoding string, m message) []byte {
	marshal := m.Marshal
	if encoding == jsonType {
		marshal = m.MarshalJSON
	}
	data, err := marshal()
	if err != nil {
		panic(err)
	}
	if encoding == jsonType {
		data = bytes.ReplaceAll(data, fmt.Appendf(nil, `"type":"%d"`, quotaV2), []byte(`"type":"QUOTA_V2"`))
	}
	return data
}

func answer(w http.ResponseWriter, r *http.Request, response message) *refusal {
	encoding, refused := negotiate(r)
	if refused == nil {
		w.Header().Set("Content-Type", encoding)
		_, _ = w.Write(encode(encoding, response))
	}
	return refused
}

// unmarshalJSON reads a message as Mesos does, which unlike mesos-go insists on
// required fields, takes numbers in quotes and skips enum names it does not know.
func unmarshalJSON(text []byte, m message) error {
	text, err := conform(text, reflect.TypeOf(m), "")
	if err != nil {
		return err
	}
	return m.UnmarshalJSON(text)
}

// conform rewrites the JSON at a path so that mesos-go can read it into a t.
func conform(text json.RawMessage, t reflect.Type, path string) (json.RawMessage, error) {
	switch t.Kind() {
	case reflect.Pointer:
		return conform(text, t.Elem(), path)
	case reflect.Struct:
		return conformFields(text, t, path)
	case reflect.Float64, reflect.Int64, reflect.Uint64:
		if string(text) == `"Infinity"` {
			return json.RawMessage("1e308"), nil
		}
		if number := bytes.Trim(text, `"`); json.Valid(number) {
			return number, nil
		}
		return nil, fmt.Errorf("cannot parse %s as a JSON number for field '%s'", text, path)
	case reflect.Slice:
		var items []json.RawMessage
		if t.Elem().Kind() != reflect.Struct || json.Unmarshal(text, &items) != nil {
			return text, nil
		}
		for i := range items {
			var err error
			if items[i], err = conform(items[i], t.Elem(), path); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	default:
		return text, nil
	}
}

func conformFields(text json.RawMessage, t reflect.Type, path string) (json.RawMessage, error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(text, &given); err != nil {
		return nil, err
	}
	kept := map[string]json.RawMessage{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		tag := strings.Split(field.Tag.Get("protobuf"), ",")
		inner := strings.TrimPrefix(path+"."+name, ".")
		var err error
		if value := given[name]; value != nil && string(value) != "null" && !unknownEnum(tag, value) {
			kept[name], err = conform(value, field.Type, inner)
		} else if slices.Contains(tag, "req") {
			err = fmt.Errorf("missing required fields: %s", inner)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(kept)
}

func unknownEnum(tag []string, value json.RawMessage) bool {
	for _, option := range tag {
		if enum, ok := strings.CutPrefix(option, "enum="); ok {
			_, known := proto.EnumValueMap(enum)[strings.Trim(string(value), `"`)]
			return !known
		}
	}
	return false
}
