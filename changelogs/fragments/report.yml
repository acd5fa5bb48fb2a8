---
minor_changes:
  - The report's page opens each slice with its holders, and with its UUID, selector and CDI device to copy, by mouse,
    touch or keyboard.
  - The report's page puts hosts that need attention first, keeps its filter in the address, and shows the names of slices,
    excluded GPUs, settings and on-demand GPUs.
  - "`report.json` adds `changes`, `obstacle` and `notes` to a host, and `changes` and `blocked` to a GPU. `devices.csv`
    adds the last columns `holders`, `excluded` and `changes`."
bugfixes:
  - The report's filter no longer finds a size in a host's name or `3g` in `1c.3g`, `free 2g` finds only room for a 2g, and
    a click on a total finds just what it counts.
  - The report's page says what `apply` would do to a drifting host, in place of a summary in the past tense.
