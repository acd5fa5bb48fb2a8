"""Stands in for the get-pip.py that ansible-test would download, so that a package index is all that it needs."""

import subprocess
import sys

arguments = [word for word in sys.argv[1:] if word not in ("--no-setuptools", "--no-wheel")]
subprocess.run(["pip", "--python", sys.executable, "install", "--no-compile", *arguments], check=True)
