"""Assertions that the MIG tests share. They judge by the simulator, not by what a module says of itself."""

import threading
from collections import Counter
from contextlib import contextmanager


def counts(host, gpu=0):
    """A GPU's layout without positions: {"3g.40gb": 1, "4g.40gb:2c,2c": 1}."""
    found = Counter()
    for text in host.layout(gpu):
        profile, __, rest = text.partition("@")
        __, colon, compute = rest.partition(":")
        found[profile + colon + ",".join(sorted(compute.split(",")))] += 1
    return dict(found)


def writes(host, action=None):
    return [entry for entry in host.journal() if action in (None, entry["action"])]


def succeeds(result):
    assert not result["failed"], result["msg"]
    return result


def converges(run_module, host, module, **options):
    """Check mode predicts a change and writes nothing, a run makes it with no refused write, a rerun does nothing."""
    host.clear_journal()
    predicted = succeeds(run_module(host, module, check=True, **options))
    assert predicted["changed"]
    assert host.journal() == []

    result = succeeds(run_module(host, module, **options))
    made = host.journal()
    assert result["changed"]
    assert made
    assert not any(entry["refused"] for entry in made)
    if not predicted.get("provisional"):
        assert predicted["actions"] == result["actions"]

    again = succeeds(run_module(host, module, **options))
    assert (again["changed"], again["actions"]) == (False, [])
    assert host.journal() == made
    return result


def unchanged(run_module, host, module, **options):
    host.clear_journal()
    result = succeeds(run_module(host, module, **options))
    assert not result["changed"]
    assert host.journal() == []
    return result


def refused(run_module, host, module, reason, *words, **options):
    """The request fails for that reason, in check mode too, with those words in its message and no write."""
    host.clear_journal()
    for check in (True, False):
        result = run_module(host, module, check=check, **options)
        assert result["failed"], result
        assert (result.get("reason"), result["changed"]) == (reason, False), result["msg"]
        for word in words:
            assert word in result["msg"]
        assert len(result["msg"]) < 1500
        assert host.journal() == []
    return result


def refused_unless_prepared(run_module, host, module, words, **options):
    """A run is refused. Check mode warns, since an earlier task of the play may not have done its part."""
    host.clear_journal()
    predicted, result = (run_module(host, module, check=check, **options) for check in (True, False))
    assert (predicted["failed"], predicted["changed"], predicted["provisional"]) == (False, True, True)
    assert words in predicted["warnings"][0]
    assert (result["reason"], host.journal()) == ("invalid", [])
    assert words in result["msg"]


@contextmanager
def before_write(host, number, action):
    """Hold the driver before a write, the second at the earliest, and call `action` if a run gets that far."""
    host.clear_journal()
    host.inject("pause", write=number)
    over = threading.Event()

    def wait():
        try:
            while not over.wait(0.005):
                if len(host.journal()) == number - 1:
                    return action()
        finally:
            host.inject("none")

    waiter = threading.Thread(target=wait)
    waiter.start()
    try:
        yield
    finally:
        over.set()
        waiter.join()
