---
_vendor_packages_stem: slicewise-{{ vendor_packages_repository.name }}
_vendor_packages_url: "{{ vendor_packages_repository.url | trim | regex_replace('/+$', '') }}"
