"""Steps that give the graph the topology of a road map."""
