"""Bring a scenario's lab up or down: Molecule's create and destroy steps."""

import argparse
import sys

from .commands import LabError
from .lab import Lab


def main():
    parser = argparse.ArgumentParser(prog="python -m lab", description=__doc__)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("scenario", help="the folder that holds molecule.yml")
    arguments = parser.parse_args()
    lab = Lab.of_scenario(arguments.scenario)
    if arguments.action == "up":
        lab.up()
    else:
        lab.down()


try:
    main()
except LabError as error:
    sys.exit(str(error))
