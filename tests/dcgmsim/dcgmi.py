"""dcgmi. Like the real one, it prints its errors on standard output and exits with DCGM's code modulo 256."""

import json
import os
import sys

from gpusim import Host

from dcgmsim.engine import Engine
from dcgmsim.fields import FIELDS, PROFILING

KINDS = {"gpu": "GPU", "instance": "GPU_I", "compute_instance": "GPU_CI"}
MAX_GROUPS = 64
UNREACHABLE = (
    "Error: unable to establish a connection to the specified host: localhost\n"
    "Error: Unable to connect to host engine. Host engine connection invalid/disconnected."
)


def fail(status, text):
    print(text)
    sys.exit(status)


def rule(widths, fill="-"):
    return "+" + "+".join(fill * width for width in widths) + "+"


def row(widths, *cells):
    return "|" + "|".join(f" {cell!s:<{width - 2}} " for cell, width in zip(cells, widths)) + "|"


def print_tree(width, headers, rows):
    widths = (19, width)
    heading = [row([width + 20], header) for header in headers]
    print(rule(widths), *heading, rule(widths, "="), *(row(widths, *cells) for cells in rows), rule(widths), sep="\n")


def print_table(widths, header, rows):
    body = [row(widths, *cells) for cells in rows]
    print(rule(widths), row(widths, *header), rule(widths), *body, rule(widths), sep="\n")


def cell_text(value):
    if value is None:
        return "N/A"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


class Dcgmi:
    def __init__(self, engine, state, words):
        self.state = state
        self.words = words
        self.is_old = state["version"].startswith("3.")
        self.entities = {(entity["kind"], entity["id"]): entity for entity in engine.entities()}
        self.gpus = [entity for entity in self.entities.values() if entity["kind"] == "GPU"]
        self.has_mig = any(gpu["current"] for gpu in engine.host.gpus())

    def value(self, flag):
        return self.words[self.words.index(flag) + 1]

    def entity_list(self, flag):
        items = [item.rpartition(":") for item in self.value(flag).split(",")]
        return [[KINDS[kind or "gpu"], int(number)] for kind, _colon, number in items]

    def discovery(self):
        if "-l" in self.words:
            noun = "GPU" if len(self.gpus) == 1 else "GPUs"
            print(len(self.gpus), noun, "found." if self.is_old else "found (Active).")
            lines = [
                (gpu["id"] if key == "name" else "", f"{label}: {gpu[key]}")
                for gpu in self.gpus
                for label, key in (("Name", "name"), ("PCI Bus ID", "pci"), ("Device UUID", "uuid"))
            ]
            print_table((8, 70), ("GPU ID", "Device Information"), lines)
            print("1 NvSwitch found.")
            print_table((11,), ("Switch ID",), [(12,)])
            return
        sliced = {entity["gpu"] for entity in self.entities.values() if "gi" in entity}
        rows = []
        for entity in self.entities.values():
            number, suffix = entity["gpu"], f"(EntityID: {entity['id']})"
            if "ci" in entity:
                rows.append((f"   -> CI {number}/{entity['gi']}/{entity['ci']}", f"Compute Instance {suffix}"))
            elif "gi" in entity:
                rows.append((f"-> I {number}/{entity['gi']}", f"GPU Instance {suffix}"))
            elif number in sliced:
                rows.append((f"GPU {number}", f"GPU {entity['uuid']} {suffix}"))
        print_tree(68, ["Instance Hierarchy"], rows)

    def group(self):
        groups = self.state["groups"]
        if "-c" in self.words:
            name, number = self.value("-c"), self.state["next_id"]
            if len(groups) + 2 >= MAX_GROUPS:
                fail(232, f"Error: Cannot create group {name}. Return: Max limit reached for the object")
            groups[str(number)] = {"name": name, "members": []}
            self.state["next_id"] += 1
            print(f'Successfully created group "{name}" with a group ID of {number}')
        elif "-d" in self.words:
            if groups.pop(self.value("-d"), None) is None:
                fail(251, f"Error: Cannot destroy group {self.value('-d')}. Return: The Group is not found.")
            print(f"Successfully removed group {self.value('-d')}")
        elif "-l" in self.words:
            self._list_groups()
        else:
            self._change_members(groups[self.value("-g")]["members"], "-a" in self.words)

    def _list_groups(self):
        groups = {
            "0": {"name": "DCGM_ALL_SUPPORTED_GPUS", "members": [("GPU", gpu["id"]) for gpu in self.gpus]},
            "1": {"name": "DCGM_ALL_SUPPORTED_NVSWITCHES", "members": [("Switch", 12)]},
            **self.state["groups"],
        }
        rows = [("Groups", "")]
        for number, group in groups.items():
            members = ", ".join(f"{kind} {entity}" for kind, entity in group["members"]) or "None"
            rows += [(f"-> {number}", ""), ("   -> Group ID", number), ("   -> Group Name", group["name"])]
            rows.append(("   -> Entities", members))
        print_tree(58, ["GROUPS", f"{len(groups)} groups found."], rows)

    def _change_members(self, members, adding):
        for entity in self.entity_list("-a" if adding else "-r"):
            if adding and len(members) >= self.state["most_members"]:
                fail(232, f"Operation partially successful.\nError: Unable to perform add of {entity[0]} {entity[1]}.")
            if (entity in members) == adding or (adding and tuple(entity) not in self.entities):
                fail(255, f"\nError: Unable to perform the change of {entity[0]} {entity[1]}. Return: Bad parameter.")
            (members.append if adding else members.remove)(entity)
        print("Add to" if adding else "Remove from", "group operation successful.")

    def profile(self):
        if not self.state["profiling"]:
            fail(223, "Error: Unable to Get supported metric groups: This request is serviced by a module not loaded.")
        rows = [(f"{'ABCD'[position]}.0", number, FIELDS[number][0]) for position, number in enumerate(PROFILING)]
        print_table((16, 10, 54), ("Group.Subgroup", "Field ID", "Field Tag"), rows)

    def dmon(self):
        if "-l" in self.words:
            print("_" * 80, f"{'Long Name':<50}{'Short Name':<20}{'Field ID':<10}", "_" * 80, sep="\n")
            for number, (name, short_name, *_rest) in FIELDS.items():
                print(f"{name:<50} {short_name:<20}{number}")
            return
        fields = [int(word) for word in self.value("-e").split(",")]
        entities = [self.entities[tuple(entity)] for entity in self.entity_list("-i")]
        sliced = {entity["gpu"] for entity in self.entities.values() if "gi" in entity}
        if self.is_old and sliced:
            entities = [entity for entity in entities if entity["gpu"] in sliced]
        for sample in range(int(self.value("-c"))):
            if sample % 15 == 0:
                self._print_row("#Entity", fields, [FIELDS[number][1] for number in fields])
                self._print_row("ID", fields, ["W" if number == 155 else "" for number in fields])
            if not self.state["profiling"] and set(fields) & set(PROFILING):
                fail(223, "Error setting watches. Result: -33: This request is serviced by a module not loaded")
            for entity in reversed(entities):
                blank = PROFILING if sample < 2 else []
                cells = [cell_text(None if number in blank else entity["readings"].get(number)) for number in fields]
                self._print_row(f"{entity['kind'].replace('_', '-')} {entity['id']}", fields, cells)

    def _print_row(self, first, fields, cells):
        widths = [FIELDS[number][2] + 8 for number in fields]
        print(first.ljust(10 if self.is_old else 16), *map(str.ljust, cells, widths), sep="")

    def health(self):
        if "-s" in self.words:
            self.state["watched"] = True
            print("Health monitor systems set successfully.")
            return
        if not self.state["watched"]:
            fail(253, "Error: Health watches not enabled. Please enable watches. ")
        body = {"Overall Health": {"value": "Healthy"}}
        for kind, number, system, status, message in self.state["incidents"]:
            errors = {"Errors": {"children": {system: {"value": status, "overflow": message.splitlines()}}}}
            body.setdefault(kind, {"children": {}})["children"][str(number)] = {"value": status, "children": errors}
            body["Overall Health"]["value"] = status
        print(json.dumps({"body": body, "header": ["Health Monitor Report"]}, indent="\t"))

    def diag(self):
        title = "DCGM GPU Diagnostic" if self.is_old else "DCGM Diagnostic"
        if self.has_mig:
            refusal = "GPU 0's MIG configuration is incompatible with the diagnostic because it prevents access."
            fail(226, json.dumps({title: {"runtime_error": refusal, "version": self.state["version"]}}))
        tests = []
        for name in ["software", "memory", "pcie"][: int(self.value("-r"))]:
            outcome = {"status": "Pass"}
            if name == self.state["failing_test"]:
                outcome = {"status": "Fail", "warnings": [{"error_id": 4, "warning": "A memory mismatch was detected"}]}
            gpus = [number for _kind, number in self.entity_list("-i")]
            if self.is_old:
                tests.append({"name": name, "results": [{"gpu_id": str(gpu), **outcome} for gpu in gpus]})
            else:
                results = [{"entity_group": "GPU", "entity_group_id": 1, "entity_id": gpu, **outcome} for gpu in gpus]
                tests.append({"name": name, "results": results, "test_summary": outcome})
        report = json.dumps({title: {"test_categories": [{"category": "Deployment", "tests": tests}]}}, indent="\t")
        fail(226 if "Fail" in report else 0, report)


def main():
    words = sys.argv[1:]
    engine = Engine(Host(os.environ.get("GPUSIM_STATE", "/var/lib/gpusim")))
    with engine.edit() as state:
        state["calls"].append(" ".join(words))
        for start, (status, text) in state["answers"].items():
            if " ".join(words).startswith(start):
                fail(status, text)
        if words == ["--version"]:
            fail(0, f"\ndcgmi  version: {state['version']}")
        if not state["running"]:
            fail(235, UNREACHABLE)
        getattr(Dcgmi(engine, state, words), words[0])()
        sys.exit(state["late_status"])


if __name__ == "__main__":
    main()
