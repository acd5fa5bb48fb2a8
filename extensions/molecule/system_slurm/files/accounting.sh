#!/bin/sh
set -eu
chown slurm: /etc/slurm/slurmdbd.conf
chmod 600 /etc/slurm/slurmdbd.conf
touch /etc/slurm/slicewise.conf
systemctl start mariadb
mariadb -e 'CREATE USER slurm@localhost IDENTIFIED VIA unix_socket; GRANT ALL ON slurm_acct_db.* TO slurm@localhost'
# slurmdbd could make it, but some releases of libmariadb refuse every query after that first failed connection.
mariadb -e 'CREATE DATABASE slurm_acct_db'
systemctl start slurmdbd
timeout 120 sh -c 'until sacctmgr show cluster 2>/dev/null; do systemctl is-active slurmdbd || exit; sleep 0.5; done'
sacctmgr -i add cluster lab
sacctmgr -i add account research
sacctmgr -i add user tester account=research
