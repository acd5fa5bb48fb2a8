---
argument_specs:
  main:
    short_description: Install packages from a vendor's signed repository
    description:
      - The step that the roles C(dcgm) and C(container_runtime) share. Use those roles, not this one.
    options:
      vendor_packages_names:
        description: The packages that must be installed.
        type: list
        elements: str
        required: true
      vendor_packages_repository:
        description: The repository to add if a package is missing.
        type: dict
        required: true
        options:
          name:
            description: The stem of the files that describe it.
            type: str
            required: true
          url:
            description: A flat apt repository, or dnf's base URL. Empty uses the host's own repositories.
            type: str
            required: true
          key_url:
            description: The ASCII-armoured key that signs it.
            type: str
            required: true
          apt_label:
            description: The C(Label) of its Release file. If set, an upgrade replaces no other package from it.
            type: str
          dnf_packages:
            description: A glob. If set, dnf takes only these packages from it, and apt upgrades only these.
            type: str
      vendor_packages_lock_timeout:
        description: Seconds to wait while another program holds the package manager's lock.
        type: int
        default: 600
