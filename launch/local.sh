#!/usr/bin/env bash
# Run hlgen as N processes on this machine, joined over loopback. With GPUs, process i takes GPU i.
#
#   launch/local.sh N train|decode [ARGUMENT...]
#
# A signal to this script stops the job after a save. If a process is stopped or dies by itself, all
# of them start again and resume.
#
# RESTARTS  the maximum number of restarts. Default: 2.
# GRACE     the seconds that a save may take before the processes are killed. Default: 120.
set -u
restarts=${RESTARTS:-2} grace=${GRACE:-120}
[[ $# -ge 2 && $1 =~ ^[1-9][0-9]*$ && $restarts$grace =~ ^[0-9]+$ ]] ||
  { sed -n '2,10s/^# \{0,1\}//p' "$0" >&2; exit 2; }
command -v hlgen >/dev/null || { echo "Error: hlgen is not on PATH: activate its venv." >&2; exit 2; }
processes=$1
shift
unset HLGEN_CLUSTER
# On a machine with NVIDIA's driver, fail if CUDA does not start. JAX would fall back to the CPU.
if command -v nvidia-smi >/dev/null || [[ -e /dev/nvidiactl ]]; then
  export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu}
fi

stopped=
trap 'stopped=129' HUP
trap 'stopped=130' INT
trap 'stopped=143' TERM
free_port='import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'

while :; do
  port=$(python3 -c "$free_port") || exit "${stopped:-2}"
  pids=() status=0 deadline=
  for ((i = 0; i < processes; i++)); do
    ((processes == 1)) || export JAX_LOCAL_DEVICE_IDS=$i
    HLGEN_COORDINATOR=127.0.0.1:$port HLGEN_PROCESSES=$processes HLGEN_PROCESS_ID=$i hlgen "$@" &
    pids[i]=$!
  done

  while ((${#pids[@]})); do # Polls, since bash 3.2 has no `wait -n`.
    if [[ ! $deadline && ($stopped || $status != 0) ]]; then
      if [[ $stopped || $status == 143 || $status == 130 ]]; then
        kill -TERM "${pids[@]}" 2>/dev/null
        deadline=$((SECONDS + grace))
      else # The other processes cannot save without their peer, but may have an error to print.
        deadline=$((SECONDS + (grace < 5 ? grace : 5)))
      fi
    fi
    [[ $deadline ]] && ((SECONDS >= deadline)) && kill -KILL "${pids[@]}" 2>/dev/null
    sleep 0.1
    for i in "${!pids[@]}"; do
      kill -0 "${pids[i]}" 2>/dev/null && continue
      wait "${pids[i]}"
      code=$?
      ((status == 0 || code == 2)) && status=$code
      unset "pids[$i]"
    done
  done

  # From `decode`, 1 means done, though some articles failed.
  [[ $status == 0 || $status == 2 || $1:$status == decode:1 ]] && exit "$status"
  [[ $stopped ]] && exit "$stopped"
  ((status != 130 && restarts-- > 0)) || exit "$status"
  echo "A process ended with status $status: starting again." >&2
done
