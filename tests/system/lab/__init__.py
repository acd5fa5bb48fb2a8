"""Test hosts with real systemd, sshd and dockerd. See tests/system/README.md."""
