package wire

import (
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"head:5050":                         "head:5050",
		"a:5050, b:5050,[::1]:5050":         "a:5050,b:5050,[::1]:5050",
		"http://head:5050/":                 "head:5050",
		"zk://a:2181,b:2181/mesos/":         "zk://a:2181,b:2181/mesos",
		"zk://me:hunter2@/@a:2181/dc/mesos": "zk://a:2181/dc/mesos",
	} {
		if got, err := parseAddress(text); err != nil || got.String() != want {
			t.Errorf("%q is %v (%v), want %s", text, got, err, want)
		}
	}
	if got, _ := parseAddress("https://head:5050"); !got.tls {
		t.Error("https:// does not mean TLS")
	}
	for text, want := range map[string]string{
		"":                        "not a host and port",
		"locl":                    "not a host and port",
		"head:5050,":              "not a host and port",
		"head:99999":              "not a host and port",
		"head:5050/master":        "not a host and port",
		"me:hunter2@head:5050":    "mesos.principal",
		"zk://me:hunter2@a:2181":  "no path",
		"zk://me:hunter2@a/mesos": "not a host and port",
	} {
		if _, err := parseAddress(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q and no password", text, err, want)
		}
	}
}

func FuzzAddress(f *testing.F) {
	f.Add("a:5050,https://[::1]:5050/")
	f.Add("zk://me:secret@a:2181,b:2181/mesos")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := parseAddress(text)
		if err != nil {
			return
		}
		if second, err := parseAddress(first.String()); err != nil || second.String() != first.String() {
			t.Errorf("%q is shown as %v, which reads as %v (%v)", text, first, second, err)
		}
	})
}
