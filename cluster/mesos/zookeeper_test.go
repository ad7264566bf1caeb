package mesos

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// startZooKeeper starts a real server, and returns its address and a connection.
func startZooKeeper(t *testing.T) (string, *zk.Conn) {
	program, dir := testenv.Tool(t, "zookeeper/zookeeper"), t.TempDir()
	port := testenv.FreePort(t)
	addr := net.JoinHostPort("127.0.0.1", port)
	config := filepath.Join(dir, "zoo.cfg")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%s\ntickTime=1000\nforceSync=no\n", dir, port), 0o644))
	server := exec.CommandContext(t.Context(), program, config)
	server.Stderr = t.Output()
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	conn, _, err := zk.Connect([]string{addr}, 20*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	t.Cleanup(conn.Close)
	testenv.Await(t, "ZooKeeper", func() bool { return conn.State() == zk.StateHasSession })
	return addr, conn
}

func TestZooKeeper(t *testing.T) {
	addr, conn := startZooKeeper(t)
	survive := func(t *testing.T, c mesostest.Cluster, url string, depose func()) {
		r := join(t, url)
		long := r.running(c.Node(0).Host())
		leader := r.currentSubscription().Leader
		for _, master := range c.Addrs() {
			survey, err := newRig(t, master, testSettings(), Options{}).Probe(t.Context())
			if err != nil || survey.Leader != leader {
				t.Errorf("%s leads to %q (%v), want %s", master, survey.Leader, err, leader)
			}
		}
		c.KillMaster()
		depose()
		eventtest.Nth[scheduler.Connected](r, 2)
		r.stopAndCheck(long)
		r.leaveCluster(false)
	}
	options := nodes(1)
	options.Masters = 3

	t.Run("wrong path", func(t *testing.T) {
		_, err := newRig(t, "zk://"+addr+"/elsewhere", testSettings(), Options{}).Probe(t.Context())
		wantError(t, err, "there is no /elsewhere")
	})
	t.Run("test master", func(t *testing.T) {
		m := mesostest.Start(t, options)
		must(t, conn.AddAuth("digest", []byte("me:hunter2")))
		create := func(path, data string, flags int32) string {
			created, err := conn.Create(path, []byte(data), flags, zk.DigestACL(zk.PermAll, "me", "hunter2"))
			must(t, err)
			return created
		}
		create("/test", "", 0)
		create("/test/log_replicas", "", 0)
		var entries []string
		for _, master := range m.Addrs() {
			ip, port, _ := net.SplitHostPort(master)
			info := fmt.Sprintf(`{"address":{"hostname":"localhost","ip":%q,"port":%s},"capabilities":[{"type":"QUOTA_V2"}]}`, ip, port)
			entries = append(entries, create("/test/json.info_", info, zk.FlagEphemeral|zk.FlagSequence))
		}
		standby := create("/test/json.info_", `{"address":{"hostname":"standby","ip":"127.1.9.9","port":5050}}`, zk.FlagEphemeral|zk.FlagSequence)
		heads, err := newRig(t, "zk://me:hunter2@"+addr+"/test", testSettings(), Options{}).Heads(t.Context())
		if err != nil || !slices.Contains(heads, "standby") {
			t.Errorf("the heads are %v (%v), without the standby master", heads, err)
		}
		must(t, conn.Delete(standby, -1))
		survive(t, m, "zk://me:hunter2@"+addr+"/test", func() { must(t, conn.Delete(entries[0], -1)) })
	})
	t.Run("real Mesos", func(t *testing.T) {
		options.ZooKeeper = "zk://" + addr + "/mesos"
		c := mesostest.StartReal(t, options)
		for _, master := range c.Addrs() {
			testenv.Await(t, "a master to join the quorum", func() bool { return hasRegistry(master) })
		}
		survive(t, c, options.ZooKeeper, func() {})
	})
}

// hasRegistry reports whether a real master has caught up with the others. Until
// all have, the leader's death leaves no quorum.
func hasRegistry(master string) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get("http://" + master + "/metrics/snapshot")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var metrics map[string]float64
	return json.NewDecoder(response.Body).Decode(&metrics) == nil && metrics["registrar/log/recovered"] == 1
}
