#!/bin/bash
# Prepare records as a Slurm array: one job scans the corpus, N parse it, and one finishes.
#
#   set -- --config slgen --data /shared/nyt --output /shared/records
#   scan=$(sbatch --parsable launch/prepare.sbatch scan "$@")
#   parts=$(sbatch --parsable --dependency=afterok:$scan --array=0-63 launch/prepare.sbatch 64 "$@")
#   sbatch --dependency=afterany:$parts launch/prepare.sbatch finish "$@"
#
# The last job also parses the chunks that a failed part left.
#
# REQUEUES  a job stops requeueing itself after this many requeues. Default: 20.
#
#SBATCH --job-name=hlgen-prepare
#SBATCH --ntasks=1
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
job=$SLURM_JOB_ID # In an array, this can name all of its jobs.
[[ ${SLURM_ARRAY_JOB_ID:-} ]] && job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

# N is an argument, and not the array's size, so that --array=7,12 can repeat two parts of 64.
case ${1:-}:${SLURM_ARRAY_TASK_ID:-} in
  scan:) set -- "${@:2}" --part scan ;;
  finish:) shift ;;
  [1-9]*:?*) set -- "${@:2}" --part "$SLURM_ARRAY_TASK_ID/$1" ;;
  *) echo "Error: give scan, finish, or with --array the number of parts, first." >&2; exit 2 ;;
esac

# Parsed chunks are already on disk, so there is nothing to save at the time limit.
trap '((${SLURM_RESTART_COUNT:-0} < ${REQUEUES:-20})) && scontrol requeue "$job"' USR1
hlgen prepare "$@" &
child=$!
while kill -0 "$child" 2>/dev/null; do wait "$child"; done # A signal interrupts `wait`.
wait "$child"
