# Four servers with eight H100s each. A node's watts are totals: its GPUs' and,
# made up, 200 W to 700 W for its processors.
nodes:
  - name: gpu
    count: 4
    cpu: 96
    ram: 1TiB
    gpus: 8
    gpu: {idle_watts: 70, min_watts: 200, max_watts: 700}
    idle_watts: 760
    max_watts: 6300
