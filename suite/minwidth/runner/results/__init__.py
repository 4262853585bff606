"""Result rows and their storage."""
