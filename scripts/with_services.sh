#!/usr/bin/env bash
# Usage: with_services.sh VENV COMMAND...
# Installs what the tests marked `services` need, as far as this machine allows, and runs the command with it.
# A test whose program is missing skips, and says so.
set -u
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$(cd "$1" && pwd)
shift
slurm=$root/../shared/tools/slurm.sh
export PATH=$PATH:$venv/servers/bin

has() { command -v "$1" >/dev/null; }

debian_packages() {
  local missing=()
  has chromium || missing+=(chromium)
  if [ -x "$slurm" ] && ! { has slurmctld && has ip; }; then missing+=(slurmctld slurmd slurm-client munge iproute2); fi
  [ ${#missing[@]} = 0 ] && return
  [ "$(id -u)" = 0 ] && has apt-get && apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

file_servers() {
  has weed && has rclone && return
  has micromamba && micromamba create -qy -p "$venv/servers" -c conda-forge seaweedfs rclone
}

label_studio() { # its requirements stay out of our environment
  local own=$venv/label-studio
  [ -e "$own/.installed" ] && return
  "$venv/bin/python" -m venv --without-pip "$own" || return
  if [ -x "$venv/bin/uv" ]; then
    "$venv/bin/uv" pip install -q --python "$own" label-studio-sdk
  else
    "$venv/bin/python" -m pip --python "$own/bin/python" install -q --no-compile label-studio-sdk
  fi && touch "$own/.installed"
}

debian_packages || echo "Chromium and SLURM were not installed: that takes root and apt-get." &
file_servers || echo "SeaweedFS and rclone were not installed: that takes micromamba." &
label_studio || echo "Label Studio's library was not installed." &
wait

[ -e "$venv/label-studio/.installed" ] && export LABEL_STUDIO_PYTHON=$venv/label-studio/bin/python
if [ -x "$slurm" ] && has slurmctld && [ -z "${SLURM_CONF:-}" ] && unshare --net --pid --fork --mount-proc true; then
  exec "$slurm" "$@"
fi
exec "$@"
