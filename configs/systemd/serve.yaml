# Settings of `rheostat serve`, for /etc/rheostat/serve.yaml. It is a run file, and
# `rheostat doctor /etc/rheostat/serve.yaml` checks it.
#
# Edits take effect at the next start. `rheostat set` changes the budget, the policy
# or the capper at once.

# Its run directory, from which it carries on at each start.
out: /var/lib/rheostat-serve/run

# With `local`, tasks run on this machine as the user rheostat, which can set no caps.
master: local
#master: zk://head:2181/mesos

# Who tasks run as on Mesos. As rheostat, those on this machine could read the server's tokens.
mesos: {user: nobody}

# The token that every node's power agent was given. The user rheostat must be able to read it.
#agents: {token_file: agent.token}

#budget: 12kW
#profiles: /var/lib/rheostat-serve/profiles.json

# Take jobs from other machines too. Whoever has the API's token runs commands on the cluster.
#serve: {listen: ":9840", cert_file: serve.crt, key_file: serve.key}
