"""A machine with mocks of hlgen and of each scheduler's commands, on which launchers run."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

LAUNCH = Path(__file__).parents[2] / "launch"
PYTHON_VERSION = (LAUNCH.parent / ".python-version").read_text().strip()

# A process's Nth start follows the Nth word of PLAN, or the last word. Commas separate the
# processes' actions: an exit status, `wait` (for SIGTERM), `ignore` (SIGTERM) or `preempt` (the TPU
# slice).
HLGEN = r"""
id=${HLGEN_PROCESS_ID:-0}
read -ra plan <<<"$PLAN"
n=$(cat "$FAKE/starts$id" 2>/dev/null | wc -l)
IFS=, read -ra actions <<<"${plan[n]:-${plan[${#plan[@]} - 1]}}"
action=${actions[id]:-${actions[0]}}
trap 'sleep 0.1; echo "$id" >>"$FAKE/saved"; exit 143' TERM
[ "$action" = ignore ] && trap '' TERM
printf '%s\n' "$@" >"$FAKE/arguments$id"
echo "${JAX_PLATFORMS:-unset}" >"$FAKE/platforms$id"
echo $$ >>"$FAKE/pids"
echo "${HLGEN_CLUSTER:-$HLGEN_COORDINATOR $HLGEN_PROCESSES}" >>"$FAKE/starts$id"
echo "hello from $id"
case $action in
  wait | ignore) for _ in $(seq 400); do sleep 0.05; done; exit 99 ;;
  preempt) echo SUSPENDED >"$HOME/../state"; exit 137 ;;
  *) exit "$action" ;;
esac
"""
SLURM = {
    "srun": 'while [[ $1 == --* ]]; do shift; done; exec "$@"',
    "scancel": '[ "$1" = --signal=TERM ] && kill "$(tail -n 1 "$FAKE/pids")"',
    "squeue": 'echo "${STATE:-RUNNING}"',
    "scontrol": 'echo "$@" >>"$FAKE/scontrol"',
}
# A slice is a directory, with a home directory for each of two hosts. The flags are gcloud 588's.
GCLOUD = r"""
reject() { echo "$*" | tee -a "$FAKE/rejected" >&2; exit 2; }
[ "$1 $2" = "compute tpus" ] || reject "$*"
verb="$3 $4" words=()
shift 4
case $verb in
  "queued-resources create") flags="node-id= accelerator-type= runtime-version= spot" ;;
  "queued-resources describe") flags= ;;
  "queued-resources delete") flags=force ;;
  "tpu-vm ssh") flags="worker= command= ssh-flag=" ;;
  "tpu-vm scp") flags=worker= ;;
  *) reject "$verb" ;;
esac
[[ " $* " == *" --zone=zone-a "* ]] || reject "no zone"
for word; do
  [[ $word == --* ]] || { words+=("$word"); continue; }
  flag=${word#--}
  [[ " $flags zone= quiet format= " == *" ${flag/=*/=} "* ]] || reject "$verb $word"
  [[ $word == --command=* ]] && command=${word#*=}
done
name=${words[-1]%:}
slice=$FAKE/slices/$name
echo "${verb#* } $name" >>"$FAKE/gcloud"
consume_flag() { rm "$FAKE/$1" 2>/dev/null; }
[[ $verb == *create || -d $slice ]] || { echo NOT_FOUND >&2; exit 1; }
case $verb in
  *create)
    consume_flag no-quota && exit 1
    mkdir -p "$slice"/{0,1} && echo "${STATE:-ACTIVE}" >"$slice/state" ;;
  *describe) cat "$slice/state" ;;
  *delete) ! consume_flag busy && [ ! -e "$FAKE/undeletable" ] && rm -r "$slice" ;;
  *scp) cp "${words[0]}" "$slice/0" && cp "${words[0]}" "$slice/1" ;;
  *ssh)
    [[ $command == *" run "* ]] && consume_flag drop && dropped=255
    for id in 0 1; do
      (cd "$slice/$id" && HOME=$PWD HLGEN_PROCESS_ID=$id bash -c "$command") &
      hosts+=($!)
    done
    for host in "${hosts[@]}"; do wait "$host" || exit; done
    exit "${dropped:-0}" ;;
esac
"""
# `python3 -m pip install uv`, and a uv whose every venv holds the mock hlgen.
PIP = 'mkdir -p "${@: -2:1}/bin" && cp "$FAKE/bin/uv" "${@: -2:1}/bin"'
UV = """
echo "$*" >>"$FAKE/uv"
if [ "$1" = venv ]; then mkdir -p "${!#}/bin" && cp "$FAKE/bin/hlgen" "${!#}/bin"
else ls pyproject.toml constraints.txt README.md hlgen_jax/train.py configs/slgen.py >/dev/null; fi
"""


class MockMachine:
    def __init__(self, directory):
        self.directory = directory
        self.processes = []
        for name in ("bin", "tmp", "slices/unrelated"):
            (directory / name).mkdir(parents=True)
        self.install(hlgen=HLGEN, gcloud=GCLOUD, uv=UV, **SLURM)
        self.install(python3=f'[ "$1" = -c ] && exec "{sys.executable}" -S "$@"\n{PIP}')

    def install(self, **programs):
        for name, text in programs.items():
            (self.directory / "bin" / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
            (self.directory / "bin" / name).chmod(0o755)

    def start(self, script, *arguments, plan="0", **variables):
        environment = {
            "PATH": f"{self.directory / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "FAKE": self.directory,
            "HOME": self.directory,
            "TMPDIR": self.directory / "tmp",
            "PLAN": plan,
            "POLL": "0.01",
            "SLURM_JOB_ID": "7",
        }
        with (self.directory / "output").open("w") as output:
            process = subprocess.Popen(
                [shutil.which("bash"), LAUNCH / script, *arguments],
                env=environment | variables,
                cwd=LAUNCH.parent,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # A shell cannot trap a signal that it inherits as ignored.
                preexec_fn=lambda: [signal.signal(s, signal.SIG_DFL) for s in (1, 2)],
            )
        self.processes.append(process)
        return process

    def run(self, *arguments, **variables):
        return self.start(*arguments, **variables).wait(20)

    def send_signal(self, process, signal_number, ready_files=("starts0",)):
        deadline = time.monotonic() + 20
        while not all(map(self.read_lines, ready_files)):
            assert time.monotonic() < deadline, self.read_lines("output")
            time.sleep(0.01)
        process.send_signal(signal_number)
        return process.wait(20)

    def read_lines(self, name):
        path = self.directory / name
        return path.read_text("utf-8").splitlines() if path.exists() else []

    def list_slices(self, verb):
        return [line.split()[1] for line in self.read_lines("gcloud") if line.startswith(verb)]

    def assert_clean(self):
        assert not self.read_lines("rejected")
        assert os.listdir(self.directory / "slices") == ["unrelated"]
        assert not os.listdir(self.directory / "tmp")
        for pid in self.read_lines("pids"):
            with pytest.raises(ProcessLookupError):
                os.kill(int(pid), 0)
