# A few seconds of real work on this machine:
#
#   rheostat run configs/examples/local.yaml
workload: shell-tasks.yaml
policy: bin-packing
