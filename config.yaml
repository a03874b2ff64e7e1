# The Home Assistant add-on. It is at the root because the Supervisor builds an add-on from its
# own folder alone, and the Dockerfile needs the source.
name: Voxveil
version: "0.1.0"
slug: voxveil
description: Tells Home Assistant who spoke each voice command
arch: [aarch64, amd64]
homeassistant: "2026.12.0"
discovery: [voxveil]
# The wrapping key is kept apart from /data, which holds what it wraps.
map:
  - type: addon_config
    read_only: false
    path: /keys
backup: cold
backup_exclude: [cache]
options: {}
schema:
  webhook: password?
  mqtt: password?
