#!/bin/bash
# Runs an MPICH program on a job's nodes, a process on each whole core: ./mpi.sh PROGRAM [ARG...]
#
# mpiexec, on rank 0, says what each node should run, and each part runs its own line. The
# processes thus stay inside their tasks, where they are measured and killed, and need no ssh.
# The nodes must share the current directory. Mesos gives tasks a bare PATH: if mpiexec is not
# on it, submit with --env PATH="$PATH".
set -euo pipefail
lines=.mpi-$RHEOSTAT_TASK_JOB
cores=${RHEOSTAT_TASK_CPU%.*}
cores=$((cores > 0 ? cores : 1))

run_own_line() {
	until grep -qsx HYDRA_LAUNCH_END "$lines"; do sleep 0.1; done
	$(sed -n "$((RHEOSTAT_TASK_RANK + 1))s/^HYDRA_LAUNCH: //p" "$lines")
}

if [ "$RHEOSTAT_TASK_RANK" != 0 ]; then
	run_own_line
	exit
fi
run_own_line &
trap 'rm -f "$lines"; kill $! 2>/dev/null || true' EXIT
# Without -genvnone, every process would have rank 0's variables, its node and sandbox among them.
mpiexec -genvnone -launcher manual -hosts "$RHEOSTAT_TASK_HOSTS" -localhost "${RHEOSTAT_TASK_HOSTS%%,*}" -ppn "$cores" \
	-n $((RHEOSTAT_TASK_SIZE * cores)) "$@" | sed -un "/^HYDRA_LAUNCH/!p; /^HYDRA_LAUNCH/w $lines"
