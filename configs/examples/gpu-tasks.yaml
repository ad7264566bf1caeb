# Made-up tasks that declare no watts, which are learned. Each draw is above idle.
- {name: pretrain, nodes: 2, inst: 3, cpu: 48, ram: 512GiB, gpus: 8, duration: 20m, draw: 4800}
- {name: finetune, inst: 40, cpu: 8, ram: 64GiB, gpus: 2, duration: 8m, draw: 1050}
- {name: infer, inst: 120, cpu: 4, ram: 32GiB, gpus: 1, duration: 3m, draw: 260}
- {name: preprocess, inst: 60, cpu: 16, ram: 32GiB, duration: 4m, draw: 75}
