# Settings of `rheostat govern`, for /etc/rheostat/govern.yaml. Edits take effect at
# the next start, and `rheostat set` changes the budget at once.
master: slurm
out: /var/lib/rheostat-govern/run
serve: {listen: "127.0.0.1:9841"}

# The token that every node's power agent was given. The user rheostat must be able to read it.
#agents: {token_file: agent.token}

# With no budget it only watches.
#budget:
#  limit: 120kW
#  groups: [{where: {rack: r1}, limit: 15kW}]
#slurm:
#  attributes: [{nodes: ["node[01-32]"], set: {rack: r1}}]
#capper: {max_slowdown: 1.2}
#grid: {carbon: carbon.csv, price: price.csv}
