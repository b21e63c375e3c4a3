"""What both halves of Acclimate use to read and write stored files."""
