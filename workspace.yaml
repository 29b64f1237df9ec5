load_from:
  - python_module: roadmap_pipeline.definitions
