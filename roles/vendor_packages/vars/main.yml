---
_vendor_packages_stem: slicewise-{{ vendor_packages_repository.name }}
_vendor_packages_url: "{{ vendor_packages_repository.url | trim | regex_replace('/+$', '') }}"
# A line that is no comment and names the repository, by http or https.
_vendor_packages_line: "[^#]*{{ _vendor_packages_url | regex_replace('^https?', '') | regex_escape }}/?(\\s|$)"
