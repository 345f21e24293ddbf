"""Gateways' own JSON: `reader` follows the paths that a source or one of the `presets` gives."""
