# The workload of `rheostat run` with no arguments. Each `inst` is multiplied by
# the number of cores, and the commands need only a POSIX shell.
- name: crunch
  cmd: &spin 'while :; do :; done & sleep "$SECONDS_OF_WORK"; kill $!'
  env: {SECONDS_OF_WORK: "4"}
  cpu: 1
  ram: 16
  inst: 1
  estimate: 4
- name: bursts
  cmd: 'for i in 1 2 3; do while :; do :; done & sleep 0.5; kill $!; sleep 0.5; done'
  cpu: 1
  ram: 16
  inst: 1
  estimate: 3
- name: short
  cmd: *spin
  env: {SECONDS_OF_WORK: "1.5"}
  cpu: 1
  ram: 16
  inst: 2
  estimate: 1.5
