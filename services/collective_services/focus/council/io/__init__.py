"""The council's calls to a language model."""
