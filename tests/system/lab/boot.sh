#!/bin/sh
# boot.sh NAME FOLDER LAYERS NETNS COMMON [NSPAWN_OPTION...]: run one test host until it powers off.
# Needs a mount namespace of its own.
set -eu
name=$1 folder=$2 layers=$3 netns=$4 common=$5
shift 5

mount -t overlay overlay -o "volatile,lowerdir=$layers,upperdir=$folder/disk,workdir=$folder/work" "$folder/root"
# The guest's systemd needs the unified hierarchy, also on a machine with the hybrid one.
[ "$(stat -fc %T /sys/fs/cgroup)" = cgroup2fs ] || mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /run/systemd/nspawn
mount -t tmpfs tmpfs /run/systemd/nspawn

# For Docker. Any wider value would let the guest change this machine's kernel settings.
export SYSTEMD_NSPAWN_API_VFS_WRITABLE=network

reboot_requested=133
status=$reboot_requested
while [ $status = $reboot_requested ]; do
    status=0
    systemd-nspawn --quiet --boot --directory="$folder/root" --machine="$name" --register=no --keep-unit \
        --network-namespace-path="$netns" --resolv-conf=off --timezone=off --link-journal=no --console=read-only \
        --capability=CAP_NET_ADMIN --system-call-filter='@keyring bpf' \
        --bind="$folder/docker:/var/lib/docker" --bind="$folder/containers:/var/lib/containers" \
        --bind="$folder/simulator:/var/lib/gpusim" --bind="$common:/shared" "$@" || status=$?
done
