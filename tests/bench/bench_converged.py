"""What a run that changes nothing costs, over a play of one ping."""

from gpusim.systemd import Systemd

LAYOUT = "all-1g.10gb"


def measure(bench):
    host, fleet = bench.host(*["a100-80gb"] * 8), bench.fleet()
    Systemd.install(host).add("nvidia-dcgm")
    fleet.add("node1", host, mig_layout=LAYOUT)

    def play(playbook, may_change=False):
        run = fleet.play(playbook)
        if run.returncode or (run.recap["node1"]["changed"] and not may_change):
            raise RuntimeError(run.output)

    def ping():
        play([{"ansible.builtin.ping": {}}])

    play("slicewise.gpu.apply", may_change=True)
    bench.report("Driver writes, eight fresh GPUs to 7 x 1g", len(host.journal()), exactly=120)
    module = bench.ratio(lambda: play([{"slicewise.gpu.mig_layout": {"layout": LAYOUT}}]), ping)
    bench.check("The mig_layout module", module, bench.RATIO)
    playbook = bench.ratio(lambda: play("slicewise.gpu.apply"), ping)
    bench.check("The apply playbook", playbook, bench.RATIO)
