# The power agents, such as [node1:9839, node2:9839]. Prometheus follows changes
# to this file without a restart.
- targets: []
