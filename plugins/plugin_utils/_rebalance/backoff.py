"""How long a pass keeps away from a host whose changes fail. The host's own history says how many have."""

from __future__ import annotations

from typing import Any, Mapping

# The wait doubles with each failure in a row.
FIRST_WAIT_SECONDS = 5 * 60
LONGEST_WAIT_SECONDS = 4 * 3600


def backoff(setbacks: Mapping[str, Any] | None, is_unfinished: bool) -> str | None:
    """Why the host is not tried yet, and when it will be. One that a pass left halfway gets one more try at once."""
    if not setbacks or setbacks["count"] <= is_unfinished:
        return None
    count = setbacks["count"]
    seconds = min(FIRST_WAIT_SECONDS * 2 ** (count - 1), LONGEST_WAIT_SECONDS) - setbacks["seconds_since"]
    if seconds <= 0:
        return None
    minutes = -(-seconds // 60)
    changes = "change" if count == 1 else f"{count} changes"
    return (
        f"its last {changes} did not come through, so it is tried again in {minutes} min at the earliest. "
        f"The last was run {setbacks['run']}: {setbacks['reason'] or 'it was interrupted'}"
    )
