"""What series are expected to read, by which model and by whose prediction."""
