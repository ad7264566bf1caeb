package wire

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// address is where to look for the leading master.
type address struct {
	// hosts are the masters, or ZooKeeper's servers where path is set.
	hosts []string
	path  string
	// login is "user:password" for ZooKeeper. It is never shown.
	login string
	tls   bool
}

const addressForms = "write HOST:PORT[,HOST:PORT...] or zk://HOST:PORT[,HOST:PORT...]/PATH"

func parseAddress(text string) (address, error) {
	if rest, ok := strings.CutPrefix(text, "zk://"); ok {
		return parseEnsemble(rest)
	}
	if strings.Contains(text, "@") {
		return address{}, errors.New("master: credentials do not belong in the address; set mesos.principal and mesos.secret_file")
	}
	var a address
	for host := range strings.SplitSeq(text, ",") {
		host, secure := strings.CutPrefix(strings.TrimSpace(host), "https://")
		a.tls = a.tls || secure
		a.hosts = append(a.hosts, strings.TrimSuffix(strings.TrimPrefix(host, "http://"), "/"))
	}
	return a, a.check()
}

func parseEnsemble(text string) (address, error) {
	var a address
	if at := strings.LastIndex(text, "@"); at >= 0 {
		a.login, text = text[:at], text[at+1:]
	}
	servers, path, _ := strings.Cut(text, "/")
	for server := range strings.SplitSeq(servers, ",") {
		a.hosts = append(a.hosts, strings.TrimSpace(server))
	}
	if a.path = "/" + strings.Trim(path, "/"); a.path == "/" {
		return a, errors.New("master: the zk:// address has no path; end it as the masters' --zk flag does, usually in /mesos")
	}
	return a, a.check()
}

func (a address) check() error {
	for _, host := range a.hosts {
		if !isHostPort(host) {
			return fmt.Errorf("master: %q is not a host and port (Mesos usually listens on 5050); %s", host, addressForms)
		}
	}
	return nil
}

func isHostPort(text string) bool {
	parsed, err := url.Parse("//" + text)
	if err != nil || parsed.Host != text {
		return false
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && host != ""
}

// String returns the address without ZooKeeper's login.
func (a address) String() string {
	hosts := strings.Join(a.hosts, ",")
	if a.path != "" {
		return "zk://" + hosts + a.path
	}
	return hosts
}
