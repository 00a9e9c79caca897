#!/usr/bin/env bash
# Installs Slurm, HTCondor and this checkout of gpukit, for `make test-schedulers`. Needs root on Debian 12 or later.
# HTCondor and gpukit go into the folder $1, where the unprivileged accounts that run the jobs can read them.
set -euo pipefail
prefix=$1
checkout=$(cd "$(dirname "$0")/../.." && pwd)
[ "$(id -u)" = 0 ] || { echo "The schedulers' tests add packages and accounts, so they need root." >&2; exit 1; }
umask 022
mkdir -p "$prefix"

install_packages() {
    local packages=(slurmctld slurmd slurm-client munge iproute2 patchelf python3-venv xvfb xdotool xauth dbus-daemon)
    [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" = installed ] && return
    apt-get update -qq
    # The tests start their own daemons, on loopback; the packages must start none.
    if [ ! -e /usr/sbin/policy-rc.d ]; then
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
        trap 'rm /usr/sbin/policy-rc.d' EXIT
    fi
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
}

# Debian 12 has no HTCondor. Debian 13's is unpacked with its own libraries, and its programs are pointed at them.
install_htcondor() {
    [ -e "$prefix/htcondor/installed" ] && return
    local root=$prefix/htcondor apt=$prefix/apt mirror
    rm -rf "$root" "$apt"
    mkdir -p "$root" "$apt"/{lists/partial,archives/partial,none}
    touch "$apt/status"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$' | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/sources.list"
    local options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt")
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install --download-only --no-install-recommends condor >/dev/null
    for package in "$apt"/archives/{condor_,lib,zlib}*.deb; do dpkg-deb --extract "$package" "$root"; done
    local libraries
    libraries=$(dirname "$root"/usr/lib/*/libc.so.6)
    for program in "$root"/usr/{bin,sbin,libexec/condor}/condor_*; do
        if [ ! -L "$program" ] && patchelf --print-interpreter "$program" >/dev/null 2>&1; then
            patchelf --set-interpreter "$libraries"/ld-linux*.so.? "$program"
            patchelf --force-rpath --set-rpath "$root/usr/lib:$libraries" "$program"
        fi
    done
    # This library's own search path would hide the program's from the libraries that it needs.
    patchelf --remove-rpath "$root"/usr/lib/libcondor_utils*.so
    rm -r "$apt"
    touch "$root/installed"
}

install_gpukit() {
    [ -e "$prefix/venv/bin/pip" ] || /usr/bin/python3 -m venv "$prefix/venv"
    "$prefix/venv/bin/pip" install --quiet --disable-pip-version-check --constraint "$checkout/constraints.txt" \
        "${checkout}[slurm,pool]" pytest hypothesis
}

install_packages
install_htcondor &
install_gpukit
wait $!
