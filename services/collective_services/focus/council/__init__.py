"""A first diagnosis of an incident, by personas that each look for one explanation."""
