---
vendor_packages_lock_timeout: 600
