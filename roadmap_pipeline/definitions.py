"""What `workspace.yaml` and `roadmap ui` load."""

from roadmap_pipeline.orchestration.pipeline import build_definitions

definitions = build_definitions()
