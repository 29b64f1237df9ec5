"""Lane detection: where the lanes lie beside a reference line."""
