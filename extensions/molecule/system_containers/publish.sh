#!/bin/sh
# publish.sh deb|rpm VERSION: on a test host, add empty packages to a signed repository in the manner of CUDA's.
set -eu
kind=$1 version=$2
mkdir -p /srv/cuda
cd /srv/cuda
if [ ! -e /srv/gpgkey ]; then
    gpg --batch --passphrase '' --quick-generate-key repository rsa2048 sign never
    gpg --armor --export >/srv/gpgkey
fi
for name in datacenter-gpu-manager nvidia-driver; do
    work=$(mktemp -d)
    if [ "$kind" = deb ]; then
        mkdir "$work/DEBIAN"
        printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: empty\n' \
            $name "$version" >"$work/DEBIAN/control"
        dpkg-deb --build "$work" .
    else
        printf 'Name: %s\nVersion: %s\nRelease: 1\nBuildArch: noarch\nSummary: empty\nLicense: GPL-3.0-or-later\n' \
            $name "$version" >"$work/spec"
        printf '%%description\n%%files\n' >>"$work/spec"
        rpmbuild --define '_rpmdir /srv/cuda' -bb "$work/spec"
        rpmsign --define '_gpg_name repository' --addsign "noarch/$name-$version-1.noarch.rpm"
    fi
done
if [ "$kind" = deb ]; then
    rm -f Release InRelease
    apt-ftparchive packages . >Packages
    apt-ftparchive -o APT::FTPArchive::Release::Label='NVIDIA CUDA' release . | gpg --clearsign >/srv/InRelease
    mv /srv/InRelease .
else
    createrepo_c .
fi
