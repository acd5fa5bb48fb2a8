---
title: slicewise.gpu
changes_file: changelog.yaml
changes_format: combined
keep_fragments: false
notesdir: fragments
output:
  - file: CHANGELOG.md
    format: md
