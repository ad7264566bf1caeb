# A made-up workload for the simulator: none of these figures was measured.
# Compute-bound tasks draw the most, and lose the most speed under a cap.
- {name: train, inst: 10, cpu: 8, ram: 24GiB, estimate: 7m, duration: 410s, sensitivity: 0.9,
   class_to_watts: {A: 120, B: 102, C: 84, D: 70}}
- {name: matmul, inst: 70, cpu: 4, ram: 4GiB, estimate: 90s, duration: 95s, sensitivity: 1,
   class_to_watts: {A: 62, B: 53, C: 43, D: 37}}
- {name: solver, inst: 50, cpu: 4, ram: 12GiB, estimate: 2m, duration: 130s, sensitivity: 0.7,
   class_to_watts: {A: 52, B: 44, C: 36, D: 30}}
- {name: stream, inst: 80, cpu: 2, ram: 10GiB, estimate: 1m, duration: 70s, sensitivity: 0.45,
   class_to_watts: {A: 24, B: 21, C: 17, D: 14}}
- {name: encode, inst: 90, cpu: 2, ram: 2GiB, estimate: 45s, duration: 40s, sensitivity: 0.9, submit: 2m,
   class_to_watts: {A: 28, B: 24, C: 20, D: 17}}
- {name: compress, inst: 120, cpu: 1, ram: 1GiB, estimate: 30s, duration: 25s, sensitivity: 0.6, submit: 4m,
   class_to_watts: {A: 10, B: 9, C: 7, D: 6}}
