#!/bin/bash
# Run hlgen on Slurm with one task for each GPU, from a shell that has hlgen on PATH:
#
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --cpus-per-task=4 launch/slurm.sbatch \
#     train --config slgen --data /shared/records --workdir /shared/run
#
# JAX picks each task's GPU from all of the node's, so do not use --gpus-per-task.
#
# RESTARTS  how many times a crash is retried in one allocation. Default: 2.
# REQUEUES  the job stops requeueing itself after this many requeues. Default: 100.
#
#SBATCH --job-name=hlgen
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
export HLGEN_CLUSTER=slurm
# srun starts all tasks together, so one that is this late has failed.
export HLGEN_JOIN_TIMEOUT=${HLGEN_JOIN_TIMEOUT:-600}
# If the job has GPUs, fail if CUDA does not start. JAX would fall back to the CPU.
[[ ${SLURM_JOB_GPUS:-} ]] && export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu}
# In some versions srun does not inherit --cpus-per-task.
[[ ${SLURM_CPUS_PER_TASK:-} ]] && export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
job=$SLURM_JOB_ID # In an array, this can name all of its jobs.
[[ ${SLURM_ARRAY_JOB_ID:-} ]] && job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
restarts=${RESTARTS:-2} near_time_limit='' terminated=''

# Near the time limit, ask the tasks to save. Sending SIGTERM to srun would kill them.
trap 'near_time_limit=yes; scancel --signal=TERM "$job"' USR1
# Slurm is cancelling or requeueing the job, and has signalled the tasks. Wait while they save.
trap 'terminated=yes' TERM

while :; do
  srun --kill-on-bad-exit=0 --wait=0 hlgen "$@" &
  step=$!
  while kill -0 "$step" 2>/dev/null; do wait "$step"; done # A signal interrupts `wait`.
  wait "$step"
  status=$?

  # From `decode`, 1 means done, though some articles failed.
  [[ $status == 0 || $status == 2 || ${1:-}:$status == decode:1 || $terminated ]] && exit "$status"
  # The tasks can receive a cancellation before this script does.
  state=$(squeue --noheader --jobs="$job" --format=%T) && [[ $state != RUNNING ]] && exit "$status"
  if [[ $status == 143 || $near_time_limit ]]; then # The time limit, or a pre-emption's grace time.
    ((${SLURM_RESTART_COUNT:-0} < ${REQUEUES:-100})) && scontrol requeue "$job"
    exit "$status"
  fi
  ((restarts-- > 0)) || exit "$status"
  echo "hlgen ended with status $status: starting again." >&2
done
