# A run on a Mesos cluster. Put in your own addresses and files, then:
#
#   rheostat doctor mesos.yaml
#   rheostat run mesos.yaml
master: zk://head:2181/mesos
workload: shell-tasks.yaml

# The token that every node's power agent was given.
#agents: {token_file: agent.token}

# Keep the cluster under a budget, and remember tasks' watts for the next run.
#budget: 2kW
#profiles: profiles.json

# Have one rack to ourselves until the run ends.
#nodes: [rack=r1]
#mesos: {role: energy, principal: rheostat, secret_file: mesos.secret, reserve: true}

# Watch it in Grafana.
#influx: {url: "http://head:8086", bucket: power}
