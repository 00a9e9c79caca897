#!/usr/bin/env bash
# Runs a command, as root, with the programs that install.sh put into the folder $1. It gets a network of its own that
# has only loopback, and process ids of its own, so no daemon can be reached from outside or outlive it.
set -euo pipefail
export PATH="$1/venv/bin:$1/htcondor/usr/bin:$1/htcondor/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
shift
# Without a second address the resolver thinks that there is no IPv4, and Slurm's commands wait for it.
# The shell stays, to reap daemons that end.
exec unshare --net --uts --pid --mount-proc --kill-child bash -c '
    mkdir -p /tmp/.X11-unix && mount -t tmpfs none /tmp/.X11-unix && # the tests must see no real display
    ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost && "$@"
    exit' bash "$@"
