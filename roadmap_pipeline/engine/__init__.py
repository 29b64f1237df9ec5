"""The list of stages, and what runs them: plans, fingerprints, tiles and workers."""
