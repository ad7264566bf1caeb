# Settings of `rheostat agent`, for /etc/rheostat/agent.yaml. `rheostat agent --help`
# lists them all, and `systemctl reload rheostat-agent` takes up changes.

interval: 1s

# Without a token the agent is read-only and serves loopback alone. Make one with
#   (umask 077; openssl rand -hex 32 > /etc/rheostat/agent.token)
# and give the same one to every node and to the scheduler.
#token_file: agent.token

# Serve TLS, so that the token does not cross the network in the clear.
#cert_file: agent.crt
#key_file: agent.key

# Let Prometheus read /metrics without the token, which could also set caps.
#public_metrics: true

# Put this node's watts in its Mesos agent's offers.
#mesos_agent: 127.0.0.1:5051

# Read the whole node's power from its BMC. The file holds USER:PASSWORD.
#bmc: https://node1-bmc
#bmc_credentials_file: bmc.credentials
#bmc_ca_file: bmc.crt

# Totals for the node, in place of those derived or calibrated.
#idle_watts: 60W
#max_watts: 260W
