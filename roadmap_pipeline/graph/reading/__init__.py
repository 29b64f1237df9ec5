"""Reading the maps that users have: OpenStreetMap files, GIS layers, frames and OSMnx graphs."""
