# Train on spot GPUs as a SkyPilot managed job. From the root of a clone:
#
#   sky jobs launch launch/skypilot.yaml \
#     --env ARGS='--config slgen --data gs://BUCKET/records --workdir gs://BUCKET/run'
#
# Quotes in ARGS group words, and nothing in it is expanded. --gpus and --num-nodes change the size.
name: hlgen
workdir: .
num_nodes: 1

resources:
  infra: gcp # Where the nodes can reach gs:// with no further credentials.
  accelerators: L4:4
  use_spot: true
  job_recovery:
    max_restarts_on_errors: 0 # It would restart after a user error too, so `run` retries crashes itself.
    recover_on_exit_codes: [143]

envs:
  ARGS: null # Required.
  JAX_PLATFORMS: cuda,cpu # Fail if CUDA does not start, and do not use the CPU instead.
  HLGEN_JOIN_TIMEOUT: "600" # All nodes start `run` together, so one that is this late has failed.

setup: |
  set -e
  # CUDA 13 needs driver 580 and compute capability 7.5.
  gpus=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader)
  extra=$(awk -F, '$1 + 0 < 580 || $2 + 0 < 7.5 { old = 1 } END { print old ? "cuda12" : "cuda" }' <<<"$gpus")
  python3 -m pip install --quiet --upgrade --target ~/hlgen-tools uv
  ~/hlgen-tools/bin/uv venv --quiet --allow-existing --python "$(cat .python-version)" ~/hlgen-venv
  ~/hlgen-tools/bin/uv pip install --quiet --python ~/hlgen-venv -c constraints.txt ".[$extra]"

run: |
  [[ " $ARGS" == *" --workdir"[\ =]*gs://* ]] ||
    { echo "Error: give --workdir gs://..., since a node's disk is deleted with it." >&2; exit 2; }
  words=$(xargs printf '%s\n' <<<"$ARGS") || exit 2
  mapfile -t arguments <<<"$words"
  export HLGEN_PROCESSES=$SKYPILOT_NUM_NODES HLGEN_PROCESS_ID=$SKYPILOT_NODE_RANK
  head=$(head -n 1 <<<"$SKYPILOT_NODE_IPS")
  trap 'kill "$child"' TERM

  # A new port for each attempt, so that no node joins the previous attempt's coordinator.
  for port in 8476 8477 8478; do
    HLGEN_COORDINATOR=$head:$port ~/hlgen-venv/bin/hlgen train "${arguments[@]}" &
    child=$!
    while kill -0 "$child" 2>/dev/null; do wait "$child"; done
    wait "$child"
    status=$?
    case $status in 0 | 2 | 143) break ;; esac
  done
  exit "$status"
