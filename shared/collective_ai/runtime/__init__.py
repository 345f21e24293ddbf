"""What the five services share. None of it is public: names here change between releases."""
