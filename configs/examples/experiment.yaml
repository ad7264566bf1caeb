# Every policy under every capper, in the simulator:
#
#   rheostat experiment configs/examples/experiment.yaml
#
# The workload and the cluster are made up. The results show how to read a
# comparison, not which policy will win on your cluster.
master: sim
cluster: four-classes.yaml
workload: mixed.yaml

budget: 2.9kW
# Only extrema and prog-extrema use these thresholds.
capper: {hi: 2.9kW, lo: 2.5kW}

vary:
  policy: [first-fit, bin-packing, max-min, max-greedymins, spread, fcfs, easy, conservative, efficient]
  capper: [none, uniform, share, eco, extrema, prog-extrema]
repeats: 3
baseline: {policy: first-fit, capper: uniform}
