# A made-up workload on a made-up cluster, under a budget that falls for a while:
#
#   rheostat run configs/examples/simulated.yaml
master: sim
cluster: four-classes.yaml
workload: mixed.yaml
budget: grid-request.csv
