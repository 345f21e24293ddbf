"""What operators change, and the rules that then hold."""
