# What sleeping nodes, eco caps and following the grid save, and what they cost in waiting:
#
#   rheostat experiment examples/savings/experiment.yaml --out runs/savings
#
# The cluster, the jobs and the grid are made up. Name your own files here for your own answer.
master: sim
cluster: cluster.yaml
workload: jobs.yaml
grid: {carbon: made-up-grid.csv, price: made-up-grid.csv, max_delay: 24h}

vary:
  lever:
    as usual: {}
    sleep: {sleep: auto}
    eco caps: {capper: eco}
    follow grid: {grid.follow: carbon}
    all three: {sleep: auto, capper: eco, grid.follow: carbon}
repeats: 5
