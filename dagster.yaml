# Read by `dagster dev` in this folder. `roadmap ui` keeps its own in the workspace's .dagster folder.
telemetry:
  enabled: false
nux:
  enabled: false
