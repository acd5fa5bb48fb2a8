#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: clock_info
short_description: Serves the roles. Measure a host's clock against the controller's
version_added: 1.0.0
description:
  - Warns if the host's clock is surely off by more than O(tolerance). The time that the question takes is allowed for.
  - Metrics that are stamped by one clock and asked for by another seem to vanish.
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
options:
  tolerance:
    description: The seconds of difference that need no warning.
    type: float
    default: 5
"""

EXAMPLES = r"""
# The role monitoring shows its use.
"""
RETURN = "# Only the roles read it."
