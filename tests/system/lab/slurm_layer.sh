#!/bin/sh
# slurm_layer.sh ROOTFS FOLDER SUITE PACKAGE...: upgrade the packages from another Debian suite, into FOLDER/layer.
# Needs a mount namespace of its own.
set -eu
rootfs=$1 folder=$2 suite=$3
shift 3
root=$folder/root

mkdir -p "$folder/layer" "$folder/work" "$root"
mount -t overlay overlay -o "volatile,lowerdir=$rootfs,upperdir=$folder/layer,workdir=$folder/work" "$root"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
cp --remove-destination /etc/resolv.conf /etc/hosts "$root/etc"

# The image's mirror has the other suite too, and is reached with this machine's settings, such as a proxy.
apt-config dump Acquire::http Acquire::Check-Valid-Until >"$root/tmp/apt.conf"
mirror=$(awk 'NR == 1 { print $(NF - 3) }' "$rootfs/etc/apt/sources.list")
# Testing often lacks the NVML plugin, which is built apart from Slurm. Unstable has it.
printf 'deb %s %s\n' "$mirror" "$suite main contrib" "$mirror" "sid contrib" >"$root/etc/apt/sources.list"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"

chroot "$root" env -u TMPDIR APT_CONFIG=/tmp/apt.conf LC_ALL=C DEBIAN_FRONTEND=noninteractive sh -eu -s -- "$@" <<'INSIDE'
cd /tmp
apt-get update -qq --error-on=any -o Acquire::Languages=none
# A package that the suite has dropped fails here. `install` would keep the old one.
apt-get -qq -o APT::Sandbox::User=root download "$@"
apt-get install -qy --no-install-recommends ./*.deb </dev/null
release=$(dpkg-query --show --showformat='${source:Upstream-Version}' slurmd)
echo "The layer has Slurm $release."

# slurmd loads only a plugin of its own release.
rm -r /opt/slurm-nvml-plugin
if apt-get -qq -o APT::Sandbox::User=root download "slurm-wlm-nvml-plugin=$release-*"; then
    dpkg-deb -x slurm-wlm-nvml-plugin_*.deb /opt/slurm-nvml-plugin
else
    echo "Debian has no NVML plugin for Slurm $release. The scenarios that use it will fail."
fi

systemctl preset-all
apt-get distclean
rm /usr/sbin/policy-rc.d
INSIDE
