"""Run dcgmi, which reports most of its errors as plain text on standard output."""

from __future__ import annotations

from subprocess import CompletedProcess
from typing import Callable, TypeVar

from ..base.errors import DriverError
from ..base.host import run
from . import output
from .output import Entity, Place

ENGINE_UNIT = "nvidia-dcgm.service"

Parsed = TypeVar("Parsed")

_ENGINE_UNREACHABLE = 235
_SPELLINGS = {output.GPU: "gpu", output.GPU_INSTANCE: "instance", output.COMPUTE_INSTANCE: "compute_instance"}


def attempt(*arguments: str, timeout: float = 120) -> CompletedProcess[str]:
    """Run dcgmi against a host engine that answers. The caller checks for any other failure."""
    answer = run(["dcgmi", *arguments], timeout)
    if answer.returncode == _ENGINE_UNREACHABLE or "Unable to connect to host engine" in output_of(answer):
        raise DriverError(f"DCGM's host engine does not answer. Start {ENGINE_UNIT}. dcgmi said: {output_of(answer)}")
    return answer


def read(parser: Callable[[str], Parsed], *arguments: str, timeout: float = 120) -> Parsed:
    return parsed(parser, attempt(*arguments, timeout=timeout))


def parsed(parser: Callable[[str], Parsed], answer: CompletedProcess[str]) -> Parsed:
    """Parse the output, even after an error status: `discovery -l` fails over a switch after it lists the GPUs."""
    try:
        return parser(answer.stdout)
    except DriverError:
        if answer.returncode != 0:
            raise failure(answer) from None
        raise


def write(*arguments: str) -> list[str]:
    """Ask for a change, and return dcgmi's complaint, if any. Only reading back tells whether it was made."""
    answer = attempt(*arguments)
    return [str(failure(answer))] if answer.returncode != 0 or "Error" in answer.stdout else []


def output_of(answer: CompletedProcess[str]) -> str:
    return " ".join(f"{answer.stdout} {answer.stderr}".split())[-500:]


def failure(answer: CompletedProcess[str]) -> DriverError:
    return DriverError(f"`{' '.join(answer.args)}` failed with status {answer.returncode}: {output_of(answer)}")


def version() -> str:
    return read(output.parse_version, "--version")


def read_entities() -> dict[Place, Entity]:
    """DCGM's entity for each device. The ids hold only until the next repartition."""
    return {**read(output.parse_gpus, "discovery", "-l"), **read(output.parse_slices, "discovery", "-c")}


def is_on_gpu(entity: Entity) -> bool:
    return entity.kind in _SPELLINGS


def entity_list(entities: list[Entity]) -> str:
    return ",".join(f"{_SPELLINGS[entity.kind]}:{entity.id}" for entity in entities)
