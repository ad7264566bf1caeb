# Made up: sixteen servers that can be capped and switched off.
nodes:
  - name: node
    count: 16
    cpu: 32
    ram: 128GiB
    idle_watts: 100
    max_watts: 440
    sleep: {watts: 10, boot: 3m, boot_watts: 160, shutdown: 20s}
