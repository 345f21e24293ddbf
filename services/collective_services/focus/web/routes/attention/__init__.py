"""What deserves attention, and why: incidents, their gaps, the council and history."""
