#!/usr/bin/env bash
# Train on a spot Cloud TPU slice, and on a new one after each pre-emption, in gcloud's current project.
#
#   launch/tpu.sh ZONE TYPE RUNTIME train --data gs://... --workdir gs://... [ARGUMENT...]
#   launch/tpu.sh us-west4-a v5litepod-16 v2-alpha-tpuv5-lite train --config slgen ...
#
# The hosts get this clone's code and configs/. The slice is deleted however the script ends, short of
# SIGKILL or a lost network, so run it on a machine that stays up. Ctrl-C saves first.
#
# RESTARTS  how many times a crash or a failed connection is retried on one slice. Default: 2.
# POLL      the seconds between polls of the slice's state. Default: 30.
set -u
[ $# -ge 4 ] || { sed -n '2,11s/^# \{0,1\}//p' "$0" >&2; exit 2; }
zone=$1 type=$2 runtime=$3 poll=${POLL:-30}
shift 3
[[ " $* " == *" --workdir"[\ =]gs://* ]] ||
  { echo "Error: give --workdir gs://..., since the slice's disks are deleted with it." >&2; exit 2; }

log_message() { echo "tpu.sh: $*" >&2; }
manage_queue() { gcloud compute tpus queued-resources "$@" "$name" --zone="$zone" --quiet; }
poll_state() { # Sets slice_state. Retries through a network outage, and exits after 20 failures.
  local retry
  for ((retry = 0; retry < 20; retry++)); do
    slice_state=$(manage_queue describe --format='value(state.state)') && return
    sleep_interval
  done
  exit 1
}
run_on_hosts() {
  gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --quiet --worker=all \
    --ssh-flag=-oServerAliveInterval=15 --command="$1"
}
sleep_interval() { sleep "$poll" & wait $!; } # Unlike a plain sleep, this lets a trap run at once.
delete_slice() {
  local retry reply
  [[ $name ]] || return 0
  log_message "deleting $name."
  for ((retry = 0; retry < 30; retry++)); do # It can fail during a state change.
    reply=$(manage_queue delete --force 2>&1) || [[ $reply == *NOT_FOUND* ]] && name='' && return
    manage_queue describe >/dev/null || break
    sleep_interval
  done
  log_message "$reply"
  log_message "$name MAY STILL BE BILLED. Run: $delete_command"
  name=''
  return 1
}
clean_up() {
  local status=$? job
  trap '' HUP INT TERM PIPE
  [[ $training ]] && { log_message "saving."; run_on_hosts "bash hlgen/host.sh stop $attempt"; }
  for job in $(jobs -p); do kill -- "-$job" "$job" 2>/dev/null; done
  delete_slice || status=$((status ? status : 1))
  rm -rf "$files"
  exit "$status"
}
name='' training='' files=$(mktemp -d) || exit
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# What each host runs. The arguments are in this file, so that no remote shell splits them again.
{
  echo "arguments=($(printf '%q ' "$@"))"
  cat <<'HOST'
cd "$(dirname "$0")" || exit
case $1 in
  install) # The image's Python may be too old, so uv installs one.
    [ -e installed ] || {
      python3 -m pip install --quiet --upgrade --target tools uv &&
        tools/bin/uv venv --quiet --allow-existing --python "$(cat .python-version)" .venv &&
        tools/bin/uv pip install --quiet --python .venv --constraint constraints.txt '.[tpu]' &&
        touch installed
    } ;;
  run) # hlgen outlives the connection, and gcloud's retry of a dropped command reattaches to it.
    if mkdir "$2" 2>/dev/null; then
      : >"$2/log"
      (
        trap '' HUP
        # All hosts start together, so one that is this late has failed.
        export HLGEN_JOIN_TIMEOUT=600
        JAX_PLATFORMS=tpu,cpu HLGEN_CLUSTER=gcetpu .venv/bin/hlgen "${arguments[@]}" &
        echo $! >"$2/hlgen"
        wait $!
        echo $? >"$2/status"
      ) </dev/null >>"$2/log" 2>&1 &
      echo $! >"$2/pid"
    fi
    tail -n 100 -f -s 0.1 --pid="$(cat "$2/pid")" "$2/log" >&2
    echo "status $(cat "$2/status" || echo 1)" ;;
  stop)
    [ -e "$2/status" ] ||
      { kill "$(cat "$2/hlgen")" && timeout 120 tail -f -s 0.1 --pid="$(cat "$2/pid")" /dev/null; } ;;
esac
HOST
} >"$files/host.sh"
clone=$(cd "$(dirname "$0")/.." && pwd)
tar -czf "$files/hlgen.tgz" --exclude=__pycache__ -C "$files" host.sh -C "$clone" \
  .python-version pyproject.toml constraints.txt README.md LICENSE hlgen_jax configs || exit 2

create_slice() {
  # The name is unique, so deleting it is safe even if the request is interrupted.
  name=hlgen-$(od -An -N6 -tx1 /dev/urandom | tr -d ' \n')
  delete_command="gcloud compute tpus queued-resources delete $name --zone=$zone --force"
  log_message "waiting for $name. If this script is killed, run: $delete_command"
  manage_queue create --node-id="$name" --accelerator-type="$type" --runtime-version="$runtime" --spot || exit 1
  while :; do
    poll_state
    case $slice_state in
      ACTIVE | SUSPENDING | SUSPENDED) return ;;
      FAILED) manage_queue describe >&2; exit 1 ;;
    esac
    sleep_interval
  done
}
run_attempt() {
  gcloud compute tpus tpu-vm scp "$files/hlgen.tgz" "$name:" --zone="$zone" --quiet --worker=all >&2 &&
    run_on_hosts 'mkdir -p hlgen && tar -xzf hlgen.tgz -C hlgen && bash hlgen/host.sh install' >&2 &&
    run_on_hosts "bash hlgen/host.sh run $attempt"
}

while :; do
  create_slice
  attempt=0 restarts=${RESTARTS:-2}
  while :; do
    training=yes status=1
    set -m # A separate process group, so that `clean_up` can kill all its ssh processes.
    run_attempt </dev/null >"$files/statuses" &
    set +m
    if wait $!; then # Every host has exited. A user error on one explains the others' crashes.
      training='' attempt=$((attempt + 1))
      status=$(awk '$1 == "status" { n++; if ($2 == 2 || !s) s = $2 } END { print n ? s : 1 }' \
        "$files/statuses")
      ((status == 0 || status == 2)) && exit "$status"
    fi
    sleep_interval # The state can lag behind a pre-emption.
    poll_state
    [[ $slice_state == ACTIVE ]] || break
    ((restarts-- > 0)) || exit "$status"
    log_message "failed with status $status: trying again."
  done
  training=''
  log_message "$name is $slice_state: replacing it."
  delete_slice || exit 1
done
