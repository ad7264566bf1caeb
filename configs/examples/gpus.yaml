# Training and inference on made-up GPU servers, under a budget of two thirds of
# what they can draw:
#
#   rheostat run configs/examples/gpus.yaml
master: sim
cluster: gpu-servers.yaml
workload: gpu-tasks.yaml
budget: 16kW
