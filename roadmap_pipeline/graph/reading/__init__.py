"""Reading the maps that users have."""
