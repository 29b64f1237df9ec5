"""The map, the findings and the lanes as files for other programs."""
