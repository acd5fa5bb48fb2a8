---
minor_changes:
  - The stdout callback slicewise.gpu.progress shows each host as it finishes, long waits, warnings, each failure once and the summary.
  - With gpu_plan_file, plan also writes its result as JSON or as Markdown for a pull request.
  - The report's filter takes the words of the page and of its files, and names a word that it does not know. The header counts every badge.
breaking_changes:
  - >-
    The summary's lines of plan and of check mode say "would change", "would be deferred" and "would fail". In any summary, three or more
    hosts of which the same is said share a line, and so do hosts with the same note. The line of counts is as before.
    A script that reads the other lines should read gpu_plan_file or the published gpu_summary instead.
bugfixes:
  - A summary gives the reason of every failed host, and names every host beyond the first twenty of another state.
  - A plan no longer says that instances were destroyed or created, in the report either.
  - The report page fits 1280 x 800, its first host is seven presses of Tab away, and its messages show code as code.
  - A module that fails no longer causes a deprecation warning on ansible-core 2.19.
  - The recipe for layouts by time of day works in a run without a shift. Copy its mig_layout again.
