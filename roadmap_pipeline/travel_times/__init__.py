"""How long each road takes to drive, by direction and by hour."""
