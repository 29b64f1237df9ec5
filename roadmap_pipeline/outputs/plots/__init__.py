"""Pictures of the stages, the lanes and the scores."""
