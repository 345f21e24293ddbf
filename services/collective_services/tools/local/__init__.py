"""Running a whole system on one machine: `collective up`."""
