"""Vehicle traces in; a routable road map, its lanes and every lane change out."""
